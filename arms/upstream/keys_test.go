package upstream

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

func keyedBench(t *testing.T) (*testClient, chan *http.Request) {
	requests := make(chan *http.Request, 1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests <- r
		sendJSON(w, http.StatusOK, answered)
	})
	return newTestClient(t, arms.Providers{
		"own": {URL: url}, "forwards": {URL: url}, "none": {URL: url, Auth: "none"},
		"held": {URL: url, APIKeyEnv: "KEY"}, "unset": {URL: url, APIKeyEnv: "UNSET"},
	}, map[string]string{"KEY": "server-key\n"}), requests
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

func TestACallersKeyGoesOnlyToTheExperimentsOwnProvider(t *testing.T) {
	b, requests := keyedBench(t)
	b.from = Caller{Query: "alt=sse&k%65y=caller-key&mine=custom", Header: http.Header{
		"Authorization": {"Bearer caller-key"}, "X-Api-Key": {"caller-key"}, "Api-Key": {"caller-key"}, "X-Goog-Api-Key": {"caller-key"},
		"Cookie": {"caller-key"}, "Gateway-Auth": {"custom"}, "Anthropic-Beta": {"protocol"},
		"Tailgate-Token": {"private"}, "Connection": {"x-hop"}, "X-Hop": {"private"}, "Proxy-Authorization": {"private"}, "X-Forwarded-For": {"private"},
	}}
	for _, c := range []struct{ experiment, arm, want string }{
		{"own", "", "6 caller-key, 0 server-key, 2 custom"},
		{"held", "", "0 caller-key, 1 server-key, 2 custom"},
		{"none", "", "0 caller-key, 0 server-key, 2 custom"},
		{"own", "held", "0 caller-key, 1 server-key, 0 custom"},
		{"own", "none", "0 caller-key, 0 server-key, 0 custom"},
	} {
		b.experiment.Provider, b.experiment.Control().Provider = c.experiment, c.arm
		b.call(chatPath, wholeBody)
		r := <-requests
		seen := fmt.Sprint(r.Header, r.URL)
		got := fmt.Sprintf("%d caller-key, %d server-key, %d custom", strings.Count(seen, "caller-key"), strings.Count(seen, "server-key"), strings.Count(seen, "custom"))
		if got != c.want || strings.Contains(seen, "private") || !strings.Contains(seen, "protocol") || !strings.Contains(seen, "alt=sse") {
			t.Errorf("provider %q, arm on %q: %s, want %s\n%s", c.experiment, c.arm, got, c.want, seen)
		}
	}
}

func TestAnArmThatCannotBeCalledSafelyIsRefusedAtCallTime(t *testing.T) {
	b, _ := keyedBench(t)
	for provider, want := range map[string]string{"forwards": "would receive the caller's key", "unset": "UNSET, which is not set", "gone": "is not configured"} {
		b.experiment.Control().Provider = provider
		if _, err := b.prepare(chatPath, wholeBody); err == nil || !strings.Contains(err.Error(), want) || b.Check(b.experiment) == nil {
			t.Errorf("%s: %v, want %q", provider, err, want)
		}
	}
}

func TestAServerKeyGoesWhereTheAPIExpectsIt(t *testing.T) {
	b, requests := keyedBench(t)
	b.experiment.Provider = "held"
	for _, c := range []struct{ path, version, header, want string }{
		{chatPath, "", "Authorization", "Bearer server-key"},
		{"/openai/deployments/d/chat/completions", "", "Api-Key", "server-key"},
		{"/v1/messages", "2023-06-01", "X-Api-Key", "server-key"},
		{"/v1/messages", "2026-10-21", "Authorization", "Bearer server-key"},
		{"/v1beta/models/m:generateContent", "", "X-Goog-Api-Key", "server-key"},
	} {
		b.from.Header = http.Header{"Anthropic-Version": {c.version}}
		if b.call(c.path, wholeBody); (<-requests).Header.Get(c.header) != c.want {
			t.Errorf("%s %s: the key is not in %s", c.path, c.version, c.header)
		}
	}
	if _, err := b.PassThrough(b.experiment.Alone(), dialect.Recognise(http.MethodGet, "/v1/files"), nil, Caller{}); statusOf(err) != http.StatusForbidden {
		t.Errorf("listing files with the server's key: %v", err)
	}
}

func TestNoKeyFollowsARedirect(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	b := served(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
	})
	if o := b.call(chatPath, wholeBody); o.Ending != arms.Error || o.status != 0 || o.Failure.Status != http.StatusBadGateway {
		t.Errorf("ending %s, the caller got %d, failure %v", o.Ending, o.status, o.Failure)
	}
}

func TestAPathStaysUnderTheProvidersURL(t *testing.T) {
	const host = "https://provider.invalid"
	for _, c := range []struct{ base, path, query, want string }{
		{"/v1", "/chat/completions", "", "/v1/chat/completions"},
		{"/openai/v1/", "/v1/chat/completions", "", "/openai/v1/chat/completions"},
		{"/v1beta/openai", "/v1/chat/completions", "", "/v1beta/openai/chat/completions"},
		{"/api/paas/v4", "/v1/chat/completions", "", "/api/paas/v4/chat/completions"},
		{"/v1/account/gateway/anthropic", "/v1/messages", "", "/v1/account/gateway/anthropic/v1/messages"},
		{"/openai", "/v1/responses", "", "/openai/v1/responses"},
		{"", "/v1/messages", "beta=true", "/v1/messages?beta=true"},
		{"/v1", "/v1beta/models", "", "/v1/v1beta/models"},
		{"/v1beta", "/v1beta/models/a%2Fb%3F", "", "/v1beta/models/a%2Fb%3F"},
		{"/d?api-version=1", "/x", "api-version=2&a=b", "/d/x?api-version=1&a=b"},
		{"/v1", "/../admin", "", ""},
		{"/v1", "/%2e%2E/admin", "", ""},
		{"/v1", "/%252e%252e/admin", "", ""},
		{"/v1", "/a%5Cb", "", ""},
		{"/v1", "/a%00", "", ""},
		{"", "@other.invalid/", "", ""},
	} {
		base, _ := parseBase(host + c.base)
		got, err := base.join(c.path, c.query)
		if c.want == "" && statusOf(err) != http.StatusBadRequest || c.want != "" && got.String() != host+c.want {
			t.Errorf("%s + %s = %s (%v), want %q", c.base, c.path, &got, err, c.want)
		}
	}
}
