package arms_test

import (
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

func TestACallIsOKOnlyOnEvidenceThatItFinished(t *testing.T) {
	for name, c := range map[string]struct {
		evidence arms.Evidence
		want     arms.Ending
	}{
		"nothing known":              {arms.Evidence{}, arms.Abandoned},
		"only a good status":         {arms.Evidence{Status: 200}, arms.Abandoned},
		"the end of the reply":       {arms.Evidence{Status: 200, Ended: true}, arms.OK},
		"a count of output":          {arms.Evidence{Counted: true}, arms.OK},
		"a good reason":              {arms.Evidence{FinishReason: "end_turn"}, arms.OK},
		"an SDK's spelling":          {arms.Evidence{FinishReason: "tool-calls"}, arms.OK},
		"a Python enum":              {arms.Evidence{FinishReason: "FinishReason.MAX_TOKENS"}, arms.OK},
		"aborted by the server":      {arms.Evidence{Status: 200, FinishReason: "abort", Ended: true, Counted: true}, arms.Error},
		"a malformed response":       {arms.Evidence{FinishReason: "MALFORMED_RESPONSE", Ended: true}, arms.Error},
		"withheld by a filter":       {arms.Evidence{FinishReason: "content_filter", Ended: true}, arms.Error},
		"a reason never seen":        {arms.Evidence{FinishReason: "preempted", Ended: true}, arms.Error},
		"a reason that is accepted":  {arms.Evidence{FinishReason: "SAFETY", OKReasons: []string{"safety"}}, arms.OK},
		"another reason is accepted": {arms.Evidence{FinishReason: "abort", OKReasons: []string{"safety"}}, arms.Error},
		"a timeout as the reason":    {arms.Evidence{FinishReason: "timeout"}, arms.Timeout},
		"an error after the reason":  {arms.Evidence{FinishReason: "stop", Ended: true, Failure: arms.Error}, arms.Error},
		"a bad status":               {arms.Evidence{Status: 429, Ended: true}, arms.Error},
		"a gateway's timeout":        {arms.Evidence{Status: 504, Failure: arms.Error}, arms.Timeout},
		"a timeout logged as a 500":  {arms.Evidence{Status: 500, Failure: arms.Timeout}, arms.Timeout},
		"a client that closed":       {arms.Evidence{Status: 499}, arms.Abandoned},
		"stopped with a part count":  {arms.Evidence{Status: 200, Counted: true, Interrupted: arms.Timeout}, arms.Timeout},
		"left after the end":         {arms.Evidence{Status: 200, Ended: true, Interrupted: arms.Abandoned}, arms.OK},
	} {
		if got, _ := c.evidence.Ending(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestOnlyATokenCapCutsAnAnswerOff(t *testing.T) {
	for reason, want := range map[string]bool{
		"length": true, "MAX_TOKENS": true, "max_output_tokens": true, "model_length": true, "model_context_window_exceeded": true,
		"stop": false, "tool_use": false, "abort": false, "": false,
	} {
		if arms.CutOff(reason) != want {
			t.Errorf("CutOff(%q) is not %v", reason, want)
		}
	}
}

func TestAnErrorsWordsTellATimeoutFromACancellation(t *testing.T) {
	const traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    async with timeout(5):\n"
	for message, want := range map[string]arms.Ending{
		"openai.APITimeoutError": arms.Timeout, "context deadline exceeded": arms.Timeout, traceback + "TimeoutError\n": arms.Timeout,
		"AbortError": arms.Abandoned, "asyncio.CancelledError": arms.Abandoned,
		"Connection aborted": arms.Error, traceback + "ConnectionRefusedError: [Errno 111]\n": arms.Error,
	} {
		if got := arms.FailureIn(message); got != want {
			t.Errorf("%q: got %s, want %s", message, got, want)
		}
	}
}
