package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/arms/upstream"
	"github.com/tailgate-ab/tailgate/internal/phrase"
)

// App stands in for the application. Its calls take the same code as the proxy's.
type App struct {
	Client    *upstream.Client
	Providers arms.Providers
	Getenv    func(string) string
	Environ   []string        // for commands
	API       dialect.Dialect // empty: as the body or the provider suggests
	Model     string          // for prompts that name none
}

// Caller checks all that can be known without a call, and returns the way to make the plan's.
func (a App) Caller(plan *Plan) (Caller, error) {
	e := plan.experiment
	if len(plan.commands) > 0 { // the app may bring its own key
		return a.commandCaller(plan), a.Client.Check(e)
	}
	if err := a.checkKeys(e); err != nil {
		return nil, err
	}
	requests := map[string]map[*Prompt]*request{}
	for i := range e.Arms {
		var err error
		if requests[e.Arms[i].Name], err = a.requests(plan, &e.Arms[i]); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, arm *arms.Arm, prompt *Prompt) (Reply, error) {
		return a.send(ctx, e, arm, requests[arm.Name][prompt])
	}, nil
}

// requests returns the arm's request for each of the plan's prompts.
func (a App) requests(plan *Plan, arm *arms.Arm) (map[*Prompt]*request, error) {
	e := plan.experiment
	requests := make(map[*Prompt]*request, len(plan.prompts))
	inOrder, all := make([]*request, len(plan.prompts)), make([]pieces, len(plan.prompts))
	for i := range plan.prompts {
		prompt := plan.prompts[i].version(arm.Name)
		r, err := a.request(e, prompt)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", prompt.Place, err)
		}
		r.place = prompt.Place
		requests[&plan.prompts[i]], inOrder[i], all[i] = &r, &r, piecesOf(r.dialect, r.body)
	}
	if !plan.settings.WarmCache {
		for i, spots := range markerSpots(all, replacedPassages(e)) {
			inOrder[i].spots = spots
		}
	}
	return requests, a.checkArm(e, arm, inOrder)
}

func (a App) checkKeys(e *arms.Experiment) error {
	for i := range e.Arms {
		name := e.ProviderOf(&e.Arms[i])
		if provider := a.Providers[name]; name != "" && provider.ForwardsKey() && !isLocal(provider.URL) {
			return fmt.Errorf(`provider %q has no key, and a replay has no app to bring one: under "providers", give it its url and "api_key_env: NAME_OF_VARIABLE", or "auth: none"`, name)
		}
	}
	return a.Client.Check(e)
}

func isLocal(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // a name gives the zero address
	return ip.IsLoopback() || parsed.Hostname() == "localhost"
}

// checkArm refuses an arm whose changes apply to no prompt: it would be sent as
// control is, and pass untested.
func (a App) checkArm(e *arms.Experiment, arm *arms.Arm, requests []*request) error {
	found, changeable := false, false
	for _, r := range requests {
		parsed, _, err := r.parse(r.body, arm, a.Providers[e.ProviderOf(arm)])
		if err != nil {
			return err
		}
		found = found || !parsed.Apply(arm, nil).PassageMissing
		changeable = changeable || !parsed.Unchangeable(e, arm)
	}
	if !changeable {
		return errors.New("no prompt can take the changes of every arm: cachedContent fixes a request's provider, model, system prompt and tools, and token ids take no text")
	}
	if !found {
		return fmt.Errorf("no prompt's system message holds the passage that %s replaces, %.60q: replay whole request bodies, or rows with a system field",
			arm.Name, arm.SystemReplace.Find)
	}
	return nil
}

func (a App) send(ctx context.Context, e *arms.Experiment, arm *arms.Arm, r *request) (Reply, error) {
	body, err := marked(r.dialect, r.body, r.spots, newMarker())
	if err != nil {
		return Reply{}, fmt.Errorf("%s: %w", r.place, err)
	}
	provider := a.Providers[e.ProviderOf(arm)]
	parsed, from, err := r.parse(body, arm, provider)
	if err != nil {
		return Reply{}, err
	}
	call, err := a.Client.Prepare(e, arm, parsed, from)
	if err != nil {
		return Reply{}, fmt.Errorf("%s: %w", r.place, err)
	}
	reply := a.replyOf(e, arm, call, call.Do(ctx, nil))
	reply.Problem += r.hint(reply.Call.Status.Value, arm, provider)
	return reply, nil
}

func (a App) replyOf(e *arms.Experiment, arm *arms.Arm, call *upstream.Call, result upstream.Result) Reply {
	reply := Reply{Call: call.Record, RetryAfter: result.RetryAfter}
	if reply.Call.Ending != arms.OK {
		problem := cmp.Or(result.Problem, "the call ended as "+string(reply.Call.Ending))
		reply.Problem = phrase.Plain(withoutKey(problem, a.Getenv(a.Providers[e.ProviderOf(arm)].APIKeyEnv)))
	}
	if status := reply.Call.Status.Value; status >= http.StatusBadRequest {
		reply.Problem = fmt.Sprintf("HTTP %d: %s", status, reply.Problem)
	}
	return reply
}

// tellingBytes is how much of a key gives it away.
const tellingBytes = 8

// withoutKey hides a key that a provider quotes, even if the quotation is cut short.
func withoutKey(message, key string) string {
	if key = strings.TrimSpace(key); len(key) < tellingBytes {
		return message
	}
	start := strings.ToValidUTF8(key[:tellingBytes], "")
	return regexp.MustCompile(regexp.QuoteMeta(start)+`\S*`).ReplaceAllLiteralString(message, "[key]")
}

func (r *request) hint(status int64, arm *arms.Arm, provider arms.Provider) string {
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case denied && provider.APIKeyEnv != "":
		return " (the key was read from " + provider.APIKeyEnv + ")"
	case denied:
		return " (no key was sent: give the provider api_key_env)"
	case invalid(status) && r.model == "" && arm.Model == "":
		return " (the request names no model: give --model)"
	case status == http.StatusNotFound:
		return fmt.Sprintf(" (it was sent to the %s API: --api picks another)", r.dialect)
	}
	return ""
}
