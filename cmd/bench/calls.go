package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
)

var (
	armNames = [2]string{"control", "concise"}
	tagSets  = func() (sets []map[string]string) {
		for _, region := range []string{"eu", "us", "apac", "latam", "mea"} {
			for _, plan := range []string{"free", "pro", "team"} {
				sets = append(sets, map[string]string{"region": region, "plan": plan})
			}
		}
		return sets
	}()
)

// history makes up calls: ten for each unit, spread over five regions and three plans, and a few
// timed out. The planned number takes two weeks, and ends about now.
type history struct {
	planned, made int
	began         time.Time
	random        *rand.Rand
	inTurns       bool // every ten calls are three turns
	unit, turn    int  // of the last call
}

const historySpan = 14 * 24 * time.Hour

// The shapes of a history.
const singly, inTurns = false, true

func newHistory(planned int, shape bool) *history {
	return &history{planned: planned, inTurns: shape, began: time.Now().Add(-historySpan), random: rand.New(rand.NewPCG(1, 2))}
}

// callID is as long as a server's own ids, and like them sorts by time.
func callID(n int) string { return fmt.Sprintf("01900000-0000-7000-8000-%012x", n) }

func (h *history) startOf(n int) time.Time {
	return h.began.Add(historySpan / time.Duration(h.planned) * time.Duration(min(n, h.planned)))
}

func (h *history) next() arms.Call {
	const timeout = 30_000.0
	around := func(median, spread float64) float64 {
		return math.Round(1000*median*math.Exp(spread*h.random.NormFloat64())) / 1000
	}
	if turn := h.made * 3 / 10; !h.inTurns || turn != h.turn {
		h.unit, h.turn = h.random.IntN(max(h.planned/10, 10)), turn
	}
	unit := h.unit
	ttft, itl, tokens := around(400+20*float64(unit%2), 0.5), around(15, 0.2), math.Ceil(around(200, 0.8))
	input := around(900, 0.4)
	call := arms.Call{
		ID: callID(h.made), StartedAt: h.startOf(h.made),
		Arm: armNames[unit%2], Unit: "user-" + strconv.Itoa(unit), Tags: tagSets[unit/2%len(tagSets)],
		Ending: arms.OK, FinishReason: "stop", Streamed: true, Model: "gpt-5",
		TTFT: arms.Some(ttft), FirstAnswer: arms.Some(ttft), ITL: arms.Some(itl), Total: arms.Some(math.Round(1000*(ttft+itl*tokens)) / 1000),
		InputTokens: arms.Some(int64(input)), RequestBytes: arms.Some(int64(4 * input)), OutputTokens: arms.Some(int64(tokens)),
	}
	if call.Total.Value > timeout {
		call.Ending, call.Deadline, call.FinishReason, call.Total = arms.Timeout, arms.TotalDeadline, "", arms.Some(timeout)
	}
	if h.inTurns {
		call.Turn = "turn-" + strconv.Itoa(h.turn)
	}
	h.made++
	return call
}

// write writes the next n calls.
func (h *history) write(w io.Writer, format string, n int) error {
	writer, err := callfile.NewWriter(w, format)
	if err != nil {
		return err
	}
	writer.Sparse = true
	for range n {
		call := h.next()
		if err := writer.Write(&call); err != nil {
			return err
		}
	}
	return writer.Flush()
}

func (h *history) lines(n int) []byte {
	var lines bytes.Buffer
	_ = h.write(&lines, "jsonl", n) // a buffer takes all
	return lines.Bytes()
}

// stream returns the next n calls as JSON Lines, made while they are read.
func (h *history) stream(n int) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(h.write(writer, "jsonl", n)) }()
	return reader
}

// save writes the next n calls as CSV.
func (h *history) save(path string, n int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(h.write(file, "csv", n), file.Sync(), file.Close()) // or the kernel would write it out during a measurement
}
