package upstream

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

func usageOf(output, reasoning int) string {
	return fmt.Sprintf(`data: {"choices":[],"usage":{"completion_tokens":%d,"completion_tokens_details":{"reasoning_tokens":%d}}}`+"\n\n", output, reasoning)
}

// every returns n cues of one event, step milliseconds apart.
func every(step, from, n int, event string) (cues []cue) {
	for i := range n {
		cues = append(cues, at(from+i*step, event))
	}
	return cues
}

func seconds(n float64) arms.Duration { return arms.Duration(n * float64(time.Second)) }

func TestACallIsTimedByItsTokensAndHasOneEnding(t *testing.T) {
	hang := at(never)
	for name, c := range map[string]struct {
		cues               []cue
		total, first, idle float64 // deadlines, in seconds
		leaveAt            int
		want               string // ending, then ttft, first_answer, itl, stall and total
		cut                bool
	}{
		"a role and a comment are no token": {cues: []cue{at(20, role), at(100, comment), at(800, word), at(900, finish, done)}, want: "ok 800 800 - - 900"},
		"no token gives no TTFT":            {cues: []cue{at(20, role), at(30, finish, done)}, want: "ok - - - - 30"},
		"reasoning comes before the answer": {cues: []cue{at(200, thought), at(3000, word, finish, done)}, want: "ok 200 3000 - 2800 3000"},
		"half an event is no token yet":     {cues: []cue{at(10, word[:40]), at(50, word[40:]), at(60, finish, done)}, want: "ok 50 50 - - 60"},

		"ITL is per token and not per chunk": {cues: append(every(100, 1000, 11, word), at(2500, finish, usageOf(41, 0), done)), want: "ok 1000 1000 25 100 2500"},
		"one token has no ITL":               {cues: []cue{at(1000, word, finish, usageOf(1, 0), done)}, want: "ok 1000 1000 - - 1000"},
		"hidden reasoning is not in the ITL": {cues: append(every(100, 1000, 11, word), at(2000, finish, usageOf(441, 400), done)), want: "ok 1000 1000 25 100 2000"},
		"streamed reasoning is in the ITL":   {cues: []cue{at(100, thought), at(400, word), at(500, word, finish, usageOf(5, 3), done)}, want: "ok 100 400 100 300 500"},

		"the caller leaves after a token":   {cues: []cue{at(300, word), hang}, leaveAt: 1000, want: "abandoned 300 300 - - 1000", cut: true},
		"the caller leaves before any":      {cues: []cue{at(300, word)}, leaveAt: 100, want: "abandoned - - - - 100", cut: true},
		"the caller leaves at [DONE]":       {cues: []cue{at(10, word, finish, done), hang}, leaveAt: 11, want: "ok 10 10 - - 10"},
		"the caller leaves at the finish":   {cues: []cue{at(10, word, finish), hang}, leaveAt: 11, want: "ok 10 10 - - 11", cut: true},
		"a finish needs no [DONE]":          {cues: []cue{at(10, word, finish)}, want: "ok 10 10 - - 10"},
		"a tidy close with no finish":       {cues: []cue{at(10, word)}, want: "error 10 10 - - 10", cut: true},
		"a broken connection":               {cues: []cue{at(10, word), {ms: 20, err: io.ErrUnexpectedEOF}}, want: "error 10 10 - - 20", cut: true},
		"an error event after the finish":   {cues: []cue{at(10, word, finish, "data: {\"error\":{}}\n\n", done)}, want: "error 10 10 - - 10"},
		"an error event is a complete end":  {cues: []cue{at(10, `{"error":{"message":"boom"}}`)}, want: "error - - - - 10"},
		"the default deadline is the SDKs'": {cues: []cue{hang}, want: "timeout total - - - - 600000", cut: true},

		"tokens do not move the total deadline":       {cues: every(400, 400, 9, word), total: 1, idle: 0.5, want: "timeout total 400 400 - 400 1000", cut: true},
		"comments do not meet a first-token deadline": {cues: append(every(300, 0, 9, comment), at(2700, word)), first: 1, want: "timeout first_token - - - - 1000", cut: true},
		"comments do not meet an idle deadline":       {cues: append(every(90, 100, 2, word), every(70, 200, 9, comment)...), idle: 0.25, want: "timeout idle 100 100 - 90 440", cut: true},
		"reasoning meets a first-token deadline":      {cues: []cue{at(900, thought), at(5000, word, finish, done)}, first: 1, want: "ok 900 5000 - 4100 5000"},
		"the idle clock starts at the first token":    {cues: []cue{at(5000, word, finish, done)}, idle: 1, want: "ok 5000 5000 - - 5000"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, _ := played(t, c.cues...)
				b.experiment.Timeout, b.experiment.FirstTokenTimeout, b.experiment.IdleTimeout = seconds(c.total), seconds(c.first), seconds(c.idle)
				ctx, leave := context.WithCancel(t.Context())
				defer leave()
				if c.leaveAt > 0 {
					time.AfterFunc(time.Duration(c.leaveAt)*time.Millisecond, leave)
				}
				o := b.follow(ctx, chatPath, usageBody, new(outcome))
				got := strings.TrimSpace(fmt.Sprint(o.Ending, " ", o.Deadline)) + " " + show(o.TTFT, o.FirstAnswer, o.ITL, o.Stall, o.Total)
				if got != c.want || o.Cut != c.cut {
					t.Errorf("got %s, cut %t; want %s, cut %t", got, o.Cut, c.want, c.cut)
				}
				if told := strings.Contains(o.body.String(), "timeout_error"); told != (o.Ending == arms.Timeout) {
					t.Errorf("the caller got %q", &o.body)
				}
			})
		})
	}
}

func TestARunningCallReportsItsFirstTokenAndFirstAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := played(t, at(100, thought), at(200, thought), at(300, word), at(400, word), at(500, finish, done))
		if got := show(b.call(chatPath, streamBody).reported...); got != "- 300" {
			t.Errorf("first answers reported: %s", got)
		}
	})
}

func TestASlowCallerIsNotTheProvidersSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := played(t, at(10, word), at(10_500, word), at(10_600, finish, done))
		b.experiment.IdleTimeout = seconds(1)
		slow := &outcome{onWrite: func([]byte) error { time.Sleep(5 * time.Second); return nil }}
		if o := b.follow(t.Context(), chatPath, streamBody, slow); o.Ending != arms.OK {
			t.Errorf("ending %s %s", o.Ending, o.Deadline)
		}
	})
}

func TestAnAnsweredCallWaitsALittleForTheProviderToClose(t *testing.T) {
	for closesAt, want := range map[int]time.Duration{500: 500 * time.Millisecond, never: 10*time.Millisecond + lingerTime} {
		synctest.Test(t, func(t *testing.T) {
			b, provider := played(t, at(10, word, finish, done), at(closesAt))
			ctx, leave := context.WithTimeout(t.Context(), 11*time.Millisecond)
			defer leave()
			if o := b.follow(ctx, chatPath, streamBody, new(outcome)); o.Cut || provider.closed != want {
				t.Errorf("cut %t, closed after %s, want %s", o.Cut, provider.closed, want)
			}
		})
	}
}

func TestACallCutByAStoppingServerIsLost(t *testing.T) {
	b, _ := played(t, at(never))
	ctx, stop := context.WithCancelCause(t.Context())
	stop(http.ErrServerClosed)
	if o := b.follow(ctx, chatPath, streamBody, new(outcome)); o.Ending != arms.Lost {
		t.Errorf("ending %s", o.Ending)
	}
}

func TestRepliesThatAreNotStreamed(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		cues   []cue
		want   string // ending, output tokens, total, status of Tailgate's own error, problem
	}{
		"only the total deadline applies": {200, []cue{at(10, "\n"), at(3000, answered)}, "ok 37 3000 0"},
		"too late":                        {200, []cue{at(never)}, "timeout total - 5000 504 the answer was not finished within the timeout of 5s"},
		"an error under status 200":       {200, []cue{at(10, `{"error":{"message":"boom"}}`)}, "error - 10 0 boom"},
		"a web page":                      {200, []cue{at(10, `<html>`)}, `error - 10 0 the reply of provider "own" is not JSON`},
		"a rate limit":                    {429, []cue{at(10, `{"error":{"message":"slow down"}}`)}, "error - 10 0 slow down"},
		"a refusal that is cut short":     {413, []cue{{ms: 10, err: io.ErrUnexpectedEOF}}, `error - 10 413 the reply of provider "own" was cut short`},
		"the provider's 408":              {408, []cue{at(10, `late`)}, "timeout provider - 10 0 late"},
		"the provider's 504":              {504, []cue{at(10, `late`)}, "timeout provider - 10 0 late"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, provider := played(t, c.cues...)
				provider.status, provider.kind = c.status, "application/json"
				b.experiment.Timeout, b.experiment.FirstTokenTimeout, b.experiment.IdleTimeout = seconds(5), seconds(1), seconds(1)
				o, own := b.call(chatPath, wholeBody), 0
				if o.Failure != nil {
					own = o.Failure.Status
				}
				got := strings.Join(strings.Fields(fmt.Sprintln(o.Ending, o.Deadline, show(o.OutputTokens), show(o.Total), own, o.Problem)), " ")
				if got != c.want || o.TTFT.Known || o.Streamed || o.Cut || o.Status != arms.Some(int64(c.status)) {
					t.Errorf("got %s, want %s\n%+v", got, c.want, o.Call)
				}
			})
		})
	}
}

func TestRetryAfterIsReadInEachForm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, header := range map[time.Duration]http.Header{
			0:                      {"Retry-After": {"soon"}},
			2 * time.Second:        {"Retry-After": {"2"}},
			250 * time.Millisecond: {"Retry-After": {"2"}, "Retry-After-Ms": {"250"}},
			time.Minute:            {"Retry-After": {time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)}},
		} {
			if got := retryAfter(header); got != want {
				t.Errorf("%v: %s, want %s", header, got, want)
			}
		}
	})
}
