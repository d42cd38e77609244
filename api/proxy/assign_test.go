package proxy

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
)

var modelOf = map[string]string{"control": "m", "variant": "other"}

func TestAUnitKeepsItsArmThroughHeadersBodiesAndRetries(t *testing.T) {
	provider, requests := watched()
	s := start(t, twoArms, provider)
	served := map[string]bool{}
	for i := range 10 {
		unit := fmt.Sprint("u", i)
		want := s.experiment.Assign(unit).Name
		for attempt, r := range []reply{
			s.chat(`{"model":"m","user":"someone else"}`, "Tailgate-Unit: "+unit),
			s.chat(`{"model":"m","user":"`+unit+`"}`, "X-Stainless-Retry-Count: 1"),
		} {
			c := s.nextCall()
			if c.Arm != want || c.Unit != unit || c.Attempt != attempt || !c.Compared() || c.Model != "m" ||
				r.header.Get(armHeader) != want || r.header.Get(callHeader) != c.ID || (<-requests).Model != modelOf[want] {
				t.Errorf("%s belongs in %s: %v %+v", unit, want, r.header, c)
			}
		}
		served[want] = true
	}
	if len(served) != 2 {
		t.Errorf("arms served: %v", served)
	}
}

func TestACallWithNoUnitIsAssignedByItsID(t *testing.T) {
	s := start(t, twoArms, always(scripted.Reply{}))
	for range 10 {
		s.chat(wholeBody, "X-Stainless-Retry-Count: 2")
		if c := s.nextCall(); c.Unit != "" || c.Arm != s.experiment.Assign(c.ID).Name || c.Compared() {
			t.Errorf("%+v", c)
		}
	}
}

func TestARecordHoldsWhatTheHeadersSay(t *testing.T) {
	s := start(t, twoArms+`,"phase":3,"timeout":"45s"`, always(scripted.Reply{InputTokens: 9}))
	s.chat(streamBody, "Tailgate-Tags: region=eu, plan = a=b,", "Tailgate-Tags: empty=", "Tailgate-Elapsed-Ms: 120.5")
	_, calls := s.stored()
	if len(calls) != 1 {
		t.Fatalf("%d calls were stored by the time the reply ended", len(calls))
	}
	c := calls[0]
	if !maps.Equal(c.Tags, map[string]string{"region": "eu", "plan": "a=b", "empty": ""}) || c.E2E != arms.Some(120.5+c.Total.Value) ||
		c.Ending != arms.OK || c.Phase != 3 || c.Source != arms.FromProxy || !c.Noted || !c.Streamed || !c.TTFT.Known || c.StartedAt.IsZero() ||
		c.Timeout.Value != 45_000 || c.Status.Value != http.StatusOK || c.InputTokens.Value != 9 || c.OutputTokens.Value != 20 || c.FinishReason != "stop" {
		t.Errorf("%+v", c)
	}
}

func TestWhoGetsWhichArmAndIsRecorded(t *testing.T) {
	for name, c := range map[string]struct {
		settings, header, arm string
		recorded, preview     bool
	}{
		"external":             {`"assignment":"external"`, "Tailgate-Arm: variant", "variant", true, false},
		"preview":              {`"state":"running"`, "Tailgate-Preview: variant", "variant", true, true},
		"preview while paused": {`"state":"paused"`, "Tailgate-Preview: variant", "variant", true, true},
		"paused":               {`"state":"paused","assignment":"external"`, "Tailgate-Arm: variant", "control", false, false},
		"finished":             {`"state":"finished","winner":"variant"`, "Tailgate-Unit: u", "variant", false, false},
		"skipped":              {`"state":"finished","winner":"variant"`, "Tailgate-Skip: true", "", false, false},
		"not skipped":          {`"state":"finished","winner":"variant"`, "Tailgate-Skip: false", "variant", false, false},
	} {
		provider, requests := watched()
		s := start(t, twoArms+","+c.settings, provider)
		r := s.chat(wholeBody, c.header)
		_, calls := s.stored()
		if r.header.Get(armHeader) != c.arm || (receive(t, requests).Model == "other") != (c.arm == "variant") ||
			(len(calls) == 1) != c.recorded || (r.header.Get(callHeader) != "") != c.recorded || c.recorded && calls[0].Preview != c.preview {
			t.Errorf("%s: %v %+v", name, r.header, calls)
		}
	}
}

func TestAnArmSwapsInstructionsAndLeavesPassagesAndOtherModelsAlone(t *testing.T) {
	provider, requests := watched()
	s := start(t, `"match":{"model":"big"},"arms":[{"name":"a","system_replace":{"find":"Explain.","with":"Be brief."}}]`, provider)
	const body = `{"model": "big", "messages": [{"role": "system", "content": "Explain.\n\nPassage: caf\u00e9"}]}`
	s.chat(body)
	if got := string(receive(t, requests).Body); got != strings.Replace(body, "Explain.", "Be brief.", 1) {
		t.Errorf("the provider got %s", got)
	}
	guardrail := strings.Replace(body, `"big"`, `"small", "stream": true`, 1)
	if r := s.chat(guardrail, "Tailgate-Tags: unreadable"); string(receive(t, requests).Body) != guardrail || !strings.HasSuffix(r.body, "[DONE]\n\n") {
		t.Errorf("the guardrail call was changed, or gave %q", r.body)
	}
	if r := s.send("GET /v1/models", ""); !strings.Contains(r.body, "scripted") {
		t.Errorf("models: %+v", r)
	}
	if _, calls := s.stored(); len(calls) != 1 || calls[0].Model != "big" || calls[0].Flags != 0 {
		t.Errorf("stored %+v", calls)
	}
}

func TestABackgroundResponseGetsItsArmAndIsNotTimed(t *testing.T) {
	provider, requests := watched()
	s := start(t, `"arms":[{"name":"a","model":"other"}]`, provider)
	r := s.send("POST /v1/responses", `{"model":"m","background":true}`)
	if _, calls := s.stored(); len(calls) != 0 || r.header.Get(armHeader) != "a" || receive(t, requests).Model != "other" {
		t.Errorf("%v %+v", r.header, calls)
	}
	s.send("POST /v1/responses", `{"model":"m","background":true,"stream":true}`)
	if c := s.nextCall(); !c.TTFT.Known {
		t.Errorf("streamed, it gave %+v", c)
	}
}

func TestFlagsMarkWhatAReportShouldMention(t *testing.T) {
	s := start(t, `"arms":[{"name":"swap","system_replace":{"find":"A","with":"B"}},{"name":"whole","system":"B"}]`, always(scripted.Reply{}))
	for i, c := range []struct {
		arm, user, role, text string
		want                  arms.Flags
	}{
		{"swap", "", "system", "A", 0},
		{"swap", "", "system", "Z", arms.PassageMissing},
		{"whole", "", "system", "A", 0},
		{"whole", "", "system", "A", 0},
		{"whole", "", "system", "Z", arms.PromptVaried},
		{"whole", "", "assistant", "A", arms.ConversationWithoutUnit},
		{"whole", "u", "assistant", "A", 0},
	} {
		s.chat(fmt.Sprintf(`{"user":%q,"messages":[{"role":%q,"content":%q}]}`, c.user, c.role, c.text), "Tailgate-Preview: "+c.arm)
		if got := s.nextCall().Flags; got != c.want {
			t.Errorf("call %d: flags %b, want %b", i, got, c.want)
		}
	}
}

func TestAnArmThatCannotBeCalledCountsAsAnErrorAndTheUserIsServed(t *testing.T) {
	s := start(t, `"arms":[{"name":"a","provider":"gone"}]`, always(scripted.Reply{}))
	r := s.chat(wholeBody)
	if c := s.nextCall(); r.status != http.StatusOK || r.header.Get(armHeader) != "" || c.Arm != "a" || c.Ending != arms.Error || c.Check() != nil {
		t.Errorf("%+v\n%+v", r, c)
	}
}

func TestTailgatesOwnHeadersAndCookieStayOnTheirSide(t *testing.T) {
	s := start(t, twoArms, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if seen := fmt.Sprint(r.Header); strings.Contains(strings.ToLower(seen), "tailgate") || r.Header.Get("Cookie") != "a=1; b=2" {
			t.Errorf("the provider got %s", seen)
		}
		maps.Copy(w.Header(), http.Header{
			"Set-Cookie": {access.CookieName + "=theirs", "c=3"}, "Tailgate-Arm": {"theirs"}, "Access-Control-Allow-Origin": {"theirs"},
			"X-Request-Id": {"1"}, "Content-Type": {"text/html"},
		})
	}))
	for _, path := range []string{chatPath, "/v1/embeddings"} {
		r := s.send("POST "+path, wholeBody, "Tailgate-Token: t", "tailgate-unit: u", "Cookie: a=1; "+access.CookieName+"=s", "Cookie: b=2")
		if strings.Contains(fmt.Sprint(r.header), "theirs") || r.header.Get("Set-Cookie") != "c=3" || r.header.Get("X-Request-Id") != "1" ||
			r.header.Get("Content-Security-Policy") != "sandbox" {
			t.Errorf("%s: the caller got %v", path, r.header)
		}
	}
}
