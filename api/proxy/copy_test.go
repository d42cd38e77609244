package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/scripted"
)

const shadowed = twoArms + `,"shadow":true`

// copiesGet answers users at once.
func copiesGet(reply scripted.Reply) http.Handler {
	return scripted.New(func(r scripted.Request) scripted.Reply {
		if r.Model == "m" {
			return scripted.Reply{}
		}
		return reply
	})
}

// nextCalls returns so many ended calls, by arm.
func (s *site) nextCalls(n int) map[string]arms.Call {
	s.tb.Helper()
	calls := map[string]arms.Call{}
	for range n {
		c := s.nextCall()
		calls[c.Arm] = c
	}
	return calls
}

func TestEveryUserGetsTheControlAndEachOtherArmACopy(t *testing.T) {
	provider, requests := watched()
	s := start(t, twoArms, provider, withExperiments(
		`"shadow":true,"arms":[{"name":"control"},{"name":"b","model":"mb"},{"name":"c","model":"mc"}]`, oneArm(`"system":"S"`)))
	r := s.send("POST /v1/responses", `{"model":"m","input":"Q","stream":true}`, "Idempotency-Key: k", "Authorization: Bearer key")
	for range 3 {
		got := receive(t, requests)
		isCopy := got.Model != "m"
		if got.System != "S" || strings.Contains(string(got.Body), `"store":false`) != isCopy || (got.Header.Get("Idempotency-Key") == "") != isCopy ||
			got.Header.Get("Authorization") != "Bearer key" {
			t.Errorf("the provider got %s with %v", got.Body, got.Header)
		}
	}
	calls, ids := s.nextCalls(4), map[string]bool{}
	for _, arm := range []string{"control", "b", "c"} {
		c := calls[arm]
		if ids[c.ID] = true; c.Unit != r.header.Get(callHeader) || (c.Flags&arms.Copy == 0) != (arm == "control") || c.Ending != arms.OK || !c.TTFT.Known || !c.Compared() || c.Check() != nil {
			t.Errorf("%s: %+v", arm, c)
		}
	}
	if _, stored := s.stored(); len(ids) != 3 || len(stored) != 4 || r.header.Get(armHeader) != "x0=control, x1=a" || strings.Contains(r.body, `"mb"`) {
		t.Errorf("%d records, %+v", len(stored), r)
	}
}

func TestACopyThatFailsEndsAloneAndTheUserIsServed(t *testing.T) {
	for want, reply := range map[arms.Ending]scripted.Reply{arms.Timeout: {Hang: true}, arms.Error: {Status: 500}} {
		s := start(t, shadowed+`,"timeout":"1s"`, copiesGet(reply))
		r := s.chat(streamBody, "Tailgate-Unit: u", "Tailgate-Turn: t")
		calls := s.nextCalls(2)
		if c := calls["variant"]; !strings.HasSuffix(r.body, "[DONE]\n\n") || calls["control"].Ending != arms.OK || c.Ending != want || c.Unit != "u" || c.Flags&arms.PartOfTurn == 0 {
			t.Errorf("%+v\n%+v", r, calls)
		}
	}
	s := start(t, `"shadow":true,"arms":[{"name":"control"},{"name":"variant","provider":"gone"}]`, always(scripted.Reply{}))
	if r := s.chat(wholeBody); r.status != http.StatusOK || s.nextCalls(2)["variant"].Ending != arms.Error {
		t.Errorf("%+v", r)
	}
}

func TestACopyEndsWhenTheUserHangsUp(t *testing.T) {
	s := start(t, shadowed, always(scripted.Reply{After: 1, Hang: true}))
	r := s.open("POST "+chatPath, streamBody)
	r.readUntil(t, "tok")
	r.stream.Close()
	if calls := s.nextCalls(2); calls["control"].Ending != arms.Abandoned || calls["variant"].Ending != arms.Abandoned {
		t.Errorf("%+v", calls)
	}
}

// flooding answers users, and sends copies events without end.
func flooding() http.Handler {
	users, events := always(scripted.Reply{}), strings.Repeat(`data: {"choices":[{"delta":{"content":"`+strings.Repeat("x", 1000)+`"}}]}`+"\n\n", 64)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") != "" {
			users.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, events)
		}
	})
}

func TestAFloodIsCutOffAsAnError(t *testing.T) {
	s := start(t, shadowed, flooding())
	s.chat(streamBody, "Idempotency-Key: k")
	if calls := s.nextCalls(2); calls["control"].Ending != arms.OK || calls["variant"].Ending != arms.Error {
		t.Errorf("%+v", calls)
	}
}

func TestPastTheBoundAWholePairIsSkippedAndCounted(t *testing.T) {
	const arms3 = `"arms":[{"name":"control"},{"name":"b","model":"x"},{"name":"c","model":"x"},{"name":"d","model":"x"}]`
	const fit = roomBytes / leastCopyBytes / 3
	s := start(t, arms3+`,"shadow":true`, copiesGet(scripted.Reply{Hang: true}))
	for i := range fit + 5 {
		r, c := s.chat(wholeBody), s.nextCall()
		if skipped := i >= fit; r.status != http.StatusOK || c.Compared() == skipped || (c.Flags&arms.CopySkipped != 0) != skipped || !c.Counted() {
			t.Fatalf("call %d: %+v", i, c)
		}
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	s.proxy.config.Shadows.Close(stopped)
	if len(s.ended) != 3*fit || s.nextCall().Ending != arms.Lost {
		t.Errorf("%d copies were in flight, want %d", len(s.ended), 3*fit)
	}
}

func TestOnlyCountedCallsThatAreSafeAreCopied(t *testing.T) {
	for _, c := range []struct {
		settings, body, header string
		flags                  arms.Flags
	}{
		{"", `{"model":"m","tools":[{"type":"mcp"}]}`, "Tailgate-Unit: u", arms.CopyUnsafe},
		{"", wholeBody, "Tailgate-Preview: control", 0},
		{"", wholeBody, "Tailgate-Skip: true", 0},
		{`,"traffic":"0%"`, wholeBody, "Tailgate-Unit: u", 0},
		{`,"state":"paused"`, wholeBody, "Tailgate-Unit: u", 0},
		{`,"match":{"model":"big"}`, wholeBody, "Tailgate-Turn: t", 0},
	} {
		provider, requests := watched()
		s := start(t, shadowed+c.settings, provider)
		s.chat(c.body, c.header)
		s.proxy.config.Shadows.Close(t.Context())
		_, calls := s.stored()
		if len(requests) != 1 || len(calls) > 1 || len(calls) == 1 && (calls[0].Compared() || calls[0].Flags&arms.CopyUnsafe != c.flags) || c.flags != 0 && len(calls) == 0 {
			t.Errorf("%+v: %d requests, %+v", c, len(requests), calls)
		}
	}
}

func TestTheLimitCountsOtherServersCopiesAndStartsAgainWithAPhase(t *testing.T) {
	provider, requests := watched()
	s := start(t, shadowed+`,"shadow_limit":10,"phase":1`, provider)
	shadows := s.proxy.config.Shadows
	copiesOf := func(calls int) int {
		for i := range calls {
			s.chat(wholeBody, fmt.Sprint("Tailgate-Unit: ", i))
		}
		shadows.copies.Wait()
		sent := len(requests) - calls
		for len(requests) > 0 {
			<-requests
		}
		return sent
	}
	shadows.counted = false
	beforeCounting := copiesOf(2)
	if err := shadows.Count(t.Context(), s.app.Experiments, func(context.Context, *arms.Experiment) (int64, error) { return 7, nil }); err != nil {
		t.Fatal(err)
	}
	rest := copiesOf(5)
	s.experiment.Phase++
	if next := copiesOf(12); beforeCounting != 0 || rest != 3 || next != 10 {
		t.Errorf("sent %d, %d and %d copies", beforeCounting, rest, next)
	}
}

func TestAServerShortOfMemoryDoesNotBlameTheCopiesArm(t *testing.T) {
	body := `{"model":"m","messages":[{"role":"user","content":"` + strings.Repeat("x", 100<<10) + `"}]}`
	seen := map[arms.Flags]bool{}
	for size := int64(400 << 10); size < 1200<<10; size += 50 << 10 {
		s := start(t, shadowed, always(scripted.Reply{}), func(s *site) { s.proxy.config.Memory = budget.New(size) })
		s.proxy.config.Memory.Claim(t.Context(), budget.Imports, "").Overdraw(200 << 10)
		s.chat(body)
		s.proxy.config.Shadows.copies.Wait()
		_, ended := s.stored()
		for _, c := range ended {
			if seen[c.Flags&(arms.Copy|arms.CopySkipped)] = true; c.Ending != arms.OK {
				t.Errorf("with %d KiB, a call of %s ended as %s", size>>10, c.Arm, c.Ending)
			}
		}
		if calls, side := s.proxy.config.Memory.Held(); calls != 0 || side != 200<<10 {
			t.Errorf("with %d KiB, calls still hold %d bytes and other work %d", size>>10, calls, side)
		}
	}
	if !seen[arms.Copy] || !seen[arms.CopySkipped] {
		t.Errorf("the sizes must give both sent and skipped copies: %v", seen)
	}
}
