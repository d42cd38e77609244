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
		return b.withServer(ctx, []string{proxied}, func(s *server) (err error) {
			p := &pair{bench: b, server: s}
			if p.postmaster, err = s.postgresFile("data/postmaster.pid"); err != nil {
				return err
			}
			return errors.Join(p.tenExperiments(ctx), p.faultyCopies(ctx))
		})
	})
}

func (p *pair) tenExperiments(ctx context.Context) error {
	variants := []arms.Arm{
		{SystemReplace: &arms.Replacement{Find: passage, With: replacement}},
		{SystemAppend: "Be kind."},
		{Params: map[string]json.RawMessage{"temperature": []byte("0")}},
	}
	others := []arms.Match{{Model: "other"}, {Prompt: "You are the planner"}, {Tags: map[string]string{"plan": "free"}}}
	for i := range 10 {
		variant, match := arms.Arm{SystemAppend: "Be brief."}, others[i%3]
		if i < len(variants) {
			variant, match = variants[i], arms.Match{Prompt: "You answer questions"}
		}
		variant.Name = "variant"
		e := &arms.Experiment{Name: fmt.Sprint("ten-", i), App: "ten", Provider: "scripted", Match: match, Arms: []arms.Arm{{Name: "control"}, variant}}
		if _, err := p.server.Put(ctx, e, false); err != nil {
			return err
		}
	}
	// A call that brings a tool's result is part of a turn, so all ten keep a record of it.
	withTools := blockingChat
	withTools.body = strings.Replace(withTools.body, "{", `{"tools":[{"type":"function","function":{"name":"search"}}],`, 1)
	inTurn := withTools
	inTurn.body = strings.Replace(inTurn.body, `"PROMPT"}`, `"PROMPT"},{"role":"tool","tool_call_id":"call_abcdef","content":"R"}`, 1)
	for _, c := range []struct {
		name        string
		dialect     dialect
		promptBytes int
	}{
		{"saturated", blockingChat, 1024}, {"200 KB prompts", blockingChat, 200 << 10}, {"with tools", withTools, 1024}, {"inside a turn", inTurn, 1024},
	} {
		w := workload{dialect: c.dialect, answer: answer{tokens: 20}, promptBytes: c.promptBytes, connections: 16, duration: p.seconds(3)}
		one, err := p.through(ctx, w)
		if err != nil {
			return err
		}
		ten, err := p.measure(p.server.process, func() (firstTokens, error) {
			times, err := w.run(ctx, p.server.url+"/x/ten")
			return times, errors.Join(err, p.server.drain(ctx))
		})
		if err != nil {
			return err
		}
		r := p.figures.add(measure{work: "Ten experiments, three matching, " + c.name + ": CPU per call", unit: "µs", against: "one experiment"}, ten.cpu, one.cpu)
		r.postgres = append(r.postgres, ten.postgres)
	}
	return nil
}

// faultyCopies gives copies a short deadline, so that they never fill their bound and every call is copied.
func (p *pair) faultyCopies(ctx context.Context) error {
	w := workload{dialect: streamedChat, answer: answer{20, 0, 5}, promptBytes: 1024, connections: 1, duration: p.seconds(5)}
	for _, fault := range []string{"hangs", "fails", "floods"} {
		shadow := &arms.Experiment{Name: fault, Provider: "scripted", Shadow: true, Timeout: arms.Duration(2 * time.Second), Arms: []arms.Arm{{Name: "control"}, {Name: "copy", Model: fault}}}
		if fault == "floods" {
			shadow.Arms[1].Provider = "flood"
		}
		if _, err := p.server.Put(ctx, shadow, false); err != nil {
			return err
		}
		plain, plainErr := w.run(ctx, p.server.url+"/x/"+proxied)
		copied, copiedErr := w.run(ctx, p.server.url+"/x/"+fault)
		r, err := p.server.Report(ctx, fault, nil)
		if err = errors.Join(err, plainErr, copiedErr); err != nil {
			return err
		}
		if r.Copies.Sent != int64(len(copied)) {
			return fmt.Errorf("%d of %d calls were copied", r.Copies.Sent, len(copied))
		}
		p.figures.add(measure{work: "A copy that " + fault + ": added TTFT, p50", unit: "ms"}, copied.percentile(0.5)-plain.percentile(0.5))
	}
	return nil
}
