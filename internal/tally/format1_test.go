package tally

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
)

// storedCalls gives the counts and sums of format 1 different values. The files in
// testdata hold these calls as the first release stores them, so neither may change.
func storedCalls() (calls []arms.Call) {
	var unfinished []arms.Ending
	for i, ending := range []arms.Ending{arms.Running, arms.Lost, arms.Error, arms.Abandoned, arms.Timeout} {
		unfinished = append(unfinished, slices.Repeat([]arms.Ending{ending}, 2+i)...)
	}
	for i := range 7000 {
		ms := func(from, spread int) arms.Maybe[float64] { return arms.Some(float64(from) + float64(i*37%spread)/4) }
		n := func(from, spread int) arms.Maybe[int64] { return arms.Some(int64(from + i*41%spread)) }
		c := arms.Call{
			ID: fmt.Sprint(i), Unit: fmt.Sprint(i % 300), Arm: fmt.Sprint("arm", i%2), StartedAt: time.Unix(1.8e9+int64(i/1000), 0),
			Ending: arms.OK, Streamed: true, Source: arms.FromProxy, Model: fmt.Sprint("model", i%3), Attempt: i % 23 / 22,
			Noted: i%5 > 0, Flags: arms.Flags(i % 13 % 8), Total: ms(2000, 997), Timeout: arms.Some(9000.0),
			InputTokens: n(500, 211), CachedTokens: n(0, 97), OutputTokens: n(80, 53), ReasoningTokens: n(0, 19), InFlight: n(0, 7),
			Tags: map[string]string{"region": fmt.Sprint(i % 4)}, Stages: map[string]float64{"retrieval": float64(i % 90)},
		}
		if i%17 > 0 {
			c.TTFT, c.FirstAnswer, c.ITL, c.Stall = ms(200, 101), ms(200, 101+i%2*300), ms(190, 61), ms(300, 71)
		}
		if i%3 == 0 {
			c.E2E, c.Score = ms(2500, 307), ms(-2, 29)
		}
		if kind := i % 101; kind < len(unfinished) {
			c.Ending = unfinished[kind]
			if c.Ending == arms.Timeout && i%4 == 0 {
				c.Deadline = arms.IdleDeadline
			}
		} else {
			c.FinishReason = []string{"stop", "stop", "length"}[i%7%3]
		}
		calls = append(calls, c)
	}
	return calls
}

func readStored(t *testing.T, name string, unmarshal func([]byte) error) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err == nil {
		err = unmarshal(data)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryFieldOfTheFirstReleaseIsStillRead(t *testing.T) {
	var arm Arm
	if readStored(t, "full_arm_format1.bin", arm.UnmarshalBinary); !bytes.Equal(armBytes(t, &arm), bytesOfFormat1Fields(t, armOf(storedCalls()...))) {
		t.Error("the stored arm differs from its calls")
	}
	var timeline Timeline
	readStored(t, "timeline_format1.bin", timeline.UnmarshalBinary)
	if !bytes.Equal(timelineBytes(t, &timeline), timelineBytes(t, timelineOf(storedCalls()...))) {
		t.Error("the stored timeline differs from its calls")
	}
}

// The file holds these calls as the first release stores them. It must stay readable.
func TestAnArmStoredInFormat1IsStillRead(t *testing.T) {
	var calls []arms.Call
	for i := range 5000 {
		calls = append(calls, arms.Call{Unit: fmt.Sprint(i % 50), Ending: arms.OK, Source: arms.FromProxy, Total: arms.Some(float64(1000 + i%100))})
	}
	calls[0].Ending, calls[1].TTFT, calls[2].Tags = arms.Timeout, arms.Some(250.5), map[string]string{"region": "eu"}
	stored, err := os.ReadFile("testdata/arm_format1.bin")
	if err != nil {
		t.Fatal(err)
	}
	var arm Arm
	if err := arm.UnmarshalBinary(stored); err != nil || !bytes.Equal(armBytes(t, &arm), bytesOfFormat1Fields(t, armOf(calls...))) {
		t.Errorf("the stored arm differs from its calls; error %v", err)
	}
}

// bytesOfFormat1Fields leaves out later sums, and later metrics, which even old calls can censor.
func bytesOfFormat1Fields(t *testing.T, arm *Arm) []byte {
	t.Helper()
	arm.Detail.Uncached = Trend{}
	for _, metric := range arms.Metrics {
		if !slices.Contains(metricsOfFormat1, metric) {
			*arm.readingsOf(metric) = readings{}
		}
	}
	return armBytes(t, arm)
}
