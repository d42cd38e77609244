package replay

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
)

// slotServer serves so many calls at once, and the others in the order that they came.
type slotServer struct {
	slots  chan struct{}
	slower float64 // the candidate's time to its first token, over control's

	mu      sync.Mutex
	random  *rand.Rand
	running int64
}

func (s *slotServer) call(_ context.Context, arm *arms.Arm, _ *Prompt) (Reply, error) {
	s.mu.Lock()
	start, others, wait := time.Now(), s.running, math.Exp(0.25*s.random.NormFloat64())
	s.running++
	s.mu.Unlock()
	if arm.Name != "control" {
		wait *= s.slower
	}
	s.slots <- struct{}{}
	time.Sleep(time.Duration(wait * float64(time.Second)))
	first := arms.Milliseconds(time.Since(start))
	time.Sleep(200 * time.Millisecond)
	<-s.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	return Reply{Call: arms.Call{
		Ending: arms.OK, Streamed: true, TTFT: first, FirstAnswer: first, Total: arms.Milliseconds(time.Since(start)), InFlight: arms.Some(others),
	}}, nil
}

func replayOnSlots(t *testing.T, seed, slots, concurrency int, slower float64) (result *gate.Result) {
	synctest.Test(t, func(t *testing.T) {
		e := experimentOf("control", "candidate")
		e.Seed, e.Interface = strconv.Itoa(seed), arms.Streaming
		server := &slotServer{slots: make(chan struct{}, slots), slower: slower, random: rand.New(rand.NewPCG(uint64(seed), 0))}
		var err error
		if result, _, err = replayed(t.Context(), e, 50, Settings{Concurrency: concurrency}, server.call); err != nil {
			t.Fatal(err)
		}
	})
	return result
}

func TestASharedQueueNeverPassesASlowerArm(t *testing.T) {
	runs := max(*simulatedRuns, 20)
	for _, c := range []struct{ slots, concurrency int }{{1, DefaultConcurrency}, {2, DefaultConcurrency}, {6, 24}} {
		outcomes := map[gate.Outcome]int{}
		for seed := range runs {
			outcomes[replayOnSlots(t, seed, c.slots, c.concurrency, 1.25).Outcome]++
		}
		if t.Log(c, outcomes); outcomes[gate.Pass] > 0 || c.slots == 1 && outcomes[gate.Fail] < runs*9/10 {
			t.Errorf("%+v: %v", c, outcomes)
		}
	}
}

func TestAServerWithRoomKeepsItsConcurrencyAndPassesAnEqualArm(t *testing.T) {
	runs, passed, slowed := max(*simulatedRuns, 20), 0, 0
	for seed := range runs {
		result := replayOnSlots(t, seed, 100, DefaultConcurrency, 1)
		if result.Outcome == gate.Pass {
			passed++
		}
		if hasNote(result, "replay_queue", "one at a time") {
			slowed++
		}
	}
	if t.Log(passed, slowed); passed < runs*9/10 || slowed > runs/7 {
		t.Errorf("of %d replays, %d passed and %d went one call at a time", runs, passed, slowed)
	}
}

func TestAReplaySaysWhatAVerdictWouldCostAndStopsWhenNoneIsInReach(t *testing.T) {
	plan, err := NewPlan(experimentOf("control", "b"), questions(20), withDefaults(Settings{}))
	if err != nil {
		t.Fatal(err)
	}
	var calls int
	var noticedAt []int
	result, err := plan.Run(t.Context(), atTheMargin, Observer{
		Record: func([]arms.Call) error { calls++; return nil },
		Notice: func(string) { noticedAt = append(noticedAt, calls/2) },
	})
	if err != nil || result.ExitCode() != 3 || len(noticedAt) != 2 || noticedAt[0] != 140 || noticedAt[1] != 340 {
		t.Errorf("notices came after %v calls an arm, with %+v, %v", noticedAt, result, err)
	}
}
