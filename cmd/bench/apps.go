package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
)

// faults are what the provider does to a request for a model of that name.
var faults = map[string]scripted.Reply{"hangs": {Hang: true}, "fails": {Status: http.StatusInternalServerError}}

// floodPath is where the provider sends events as fast as they are taken, without end.
const floodPath = "/flood/"

func flood(w http.ResponseWriter, _ *http.Request) {
	events := bytes.Repeat([]byte(`data: {"choices":[{"index":0,"delta":{"content":"tok tok tok tok "}}]}`+"\n\n"), 200)
	w.Header().Set("Content-Type", "text/event-stream")
	for err := error(nil); err == nil; {
		_, err = w.Write(events)
	}
}

func (b *bench) apps(ctx context.Context) error {
	return b.eachRound(func() error {
		// Each has a server of its own, whose work in the background is then all on its behalf.
		return b.withServer(ctx, nil, func(one *server) error {
			return b.withServer(ctx, []string{proxied}, func(ten *server) error {
				return errors.Join(b.tenExperiments(ctx, one, ten), b.faultyCopies(ctx, ten))
			})
		})
	})
}

// createApp makes an app of so many experiments, of which the first three match every call. Their
// turn_gap is short, so that closing and folding turns falls within the time that is measured.
func (s *server) createApp(ctx context.Context, experiments int) (*target, error) {
	const app = "app"
	variants := []arms.Arm{
		{SystemReplace: &arms.Replacement{Find: passage, With: replacement}},
		{SystemAppend: "Be kind."},
		{Params: map[string]json.RawMessage{"temperature": []byte("0")}},
	}
	others := []arms.Match{{Model: "other"}, {Prompt: "You are the planner"}, {Tags: map[string]string{"plan": "free"}}}
	for i := range experiments {
		variant, match := arms.Arm{SystemAppend: "Be brief."}, others[i%3]
		if i < len(variants) {
			variant, match = variants[i], arms.Match{Prompt: "You answer questions"}
		}
		variant.Name = "variant"
		e := &arms.Experiment{
			Name: fmt.Sprint(app, "-", i), App: app, Provider: "scripted", Match: match, TurnGap: arms.Duration(time.Second),
			Arms: []arms.Arm{{Name: "control"}, variant},
		}
		if _, err := s.Put(ctx, e, false); err != nil {
			return nil, err
		}
	}
	return s.target(app)
}

func (b *bench) tenExperiments(ctx context.Context, one, ten *server) (err error) {
	p := &pair{bench: b, against: "one experiment"}
	if p.baseline, err = one.createApp(ctx, 1); err != nil {
		return err
	}
	if p.ours, err = ten.createApp(ctx, 10); err != nil {
		return err
	}
	// A call that brings a tool's result is part of a turn, so those that do not match it must keep it within reach.
	withTools := blockingChat
	withTools.body = strings.Replace(withTools.body, "{", `{"tools":[{"type":"function","function":{"name":"search"}}],`, 1)
	inTurn := withTools
	inTurn.body = strings.Replace(inTurn.body, `"PROMPT"}`, `"PROMPT"},{"role":"tool","tool_call_id":"call_abcdef","content":"R"}`, 1)
	// Where a turn's first call matches none, the three must then fetch it.
	router := blockingChat
	router.body = strings.Replace(router.body, "SYSTEM", "You pick a tool.", 1)
	for _, c := range []struct {
		name        string
		dialect     dialect
		promptBytes int
		opener      *dialect
	}{
		{"saturated", blockingChat, 1024, nil}, {"200 KB prompts", blockingChat, 200 << 10, nil}, {"with tools", withTools, 1024, nil},
		{"inside a turn", inTurn, 1024, nil}, {"every other call of a turn", blockingChat, 1024, &router},
	} {
		w := workload{dialect: c.dialect, opener: c.opener, answer: answer{tokens: 20}, promptBytes: c.promptBytes, connections: 16, duration: p.seconds(1)}
		if _, _, err := p.cpuPerCall(ctx, "Ten experiments, three matching, "+c.name, w, slicesOfLoad); err != nil {
			return err
		}
	}
	return nil
}

// faultyCopies gives copies a short deadline, so that they never fill their bound and every call is copied.
func (b *bench) faultyCopies(ctx context.Context, s *server) error {
	w := workload{dialect: streamedChat, answer: answer{20, 0, 5}, promptBytes: 1024, connections: 1, duration: b.seconds(5)}
	for _, fault := range []string{"hangs", "fails", "floods"} {
		shadow := &arms.Experiment{Name: fault, Provider: "scripted", Shadow: true, Timeout: arms.Duration(2 * time.Second), Arms: []arms.Arm{{Name: "control"}, {Name: "copy", Model: fault}}}
		if fault == "floods" {
			shadow.Arms[1].Provider = "flood"
		}
		if _, err := s.Put(ctx, shadow, false); err != nil {
			return err
		}
		plain, plainErr := w.run(ctx, s.url+"/x/"+proxied)
		copied, copiedErr := w.run(ctx, s.url+"/x/"+fault)
		r, err := s.Report(ctx, fault, nil)
		if err = errors.Join(err, plainErr, copiedErr); err != nil {
			return err
		}
		if r.Copies.Sent != int64(len(copied)) {
			return fmt.Errorf("%d of %d calls were copied", r.Copies.Sent, len(copied))
		}
		b.figures.add(measure{work: "A copy that " + fault + ": added TTFT, p50", unit: "ms"}, copied.percentile(0.5)-plain.percentile(0.5))
	}
	return nil
}
