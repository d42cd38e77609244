package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/servertest"
)

const bot = "/api/v1/experiments/bot"

func TestOfTwoSavesBasedOnOneVersionOnlyOneIsMade(t *testing.T) {
	first := start(t, twoArms)
	servers := []*servertest.Server{first.Server, servertest.Start(t, servertest.Options{DatabaseURL: first.DatabaseURL})}
	for round := range 20 {
		version := servers[round%2].Do(t, "GET", bot, "").Header.Get("ETag")
		statuses := make([]int, len(servers))
		var saves sync.WaitGroup
		for i, s := range servers {
			body := fmt.Sprintf(`{"description":"%d by %d","arms":[{"name":"control"},{"name":"short"}]}`, round, i)
			saves.Go(func() { statuses[i] = s.Do(t, "PUT", bot, body, "If-Match", version).Status })
		}
		saves.Wait()
		winner := slices.Index(statuses, http.StatusOK)
		if winner < 0 || statuses[1-winner] != http.StatusPreconditionFailed {
			t.Fatalf("round %d, based on %s: statuses = %v", round, version, statuses)
		}
		contains(t, first.send(http.StatusOK, "GET", "/bot", ""), fmt.Sprintf(`"%d by %d"`, round, winner), fmt.Sprintf(`"version":%d`, round+2))
	}
}

func TestEveryKindOfChangeChecksItsVersion(t *testing.T) {
	s := start(t, twoArms)
	const pause, other = `{"state":"paused"}`, `{"arms":[{"name":"a"}]}`
	contains(t, s.send(http.StatusOK, "PUT", "/bot/state", pause, "If-Match", `W/"1"`), `"version":2`)
	contains(t, s.send(http.StatusOK, "PUT", "/bot/state", pause, "If-Match", "*"), `"version":2`)
	contains(t, s.send(http.StatusPreconditionFailed, "PUT", "/bot/state", `{"state":"running"}`, "If-Match", `"1"`), "now at version 2")
	s.send(http.StatusPreconditionFailed, "DELETE", "/bot", "", "If-Match", `"1"`)
	s.send(http.StatusBadRequest, "DELETE", "/bot", "", "If-Match", "yesterday")
	s.send(http.StatusNoContent, "DELETE", "/bot", "", "If-Match", `"2"`)
	s.send(http.StatusPreconditionFailed, "PUT", "/bot", other, "If-Match", "*")
	// No version of the deleted experiment matches the one that takes its name.
	contains(t, s.send(http.StatusCreated, "PUT", "/bot", other), `"version":3`)
}

func TestTheHistorySaysWhatChangedAndWhoChangedIt(t *testing.T) {
	s := start(t, twoArms)
	s.send(http.StatusOK, "PUT", "/bot", `{"arms":[{"name":"control"},{"name":"short","vars":{"style":"terse"}}]}`)
	s.send(http.StatusOK, "PUT", "/bot/state", `{"state":"finished","winner":"short"}`)
	s.send(http.StatusOK, "POST", "/bot/import", `{"id":"1","arm":"short","total_ms":5,"phase":4}`)
	const brief = "events.#.[version,by,changes.#.[field,to]]"
	const want = `[[4,"import",[["phase","4"]]],[3,"admin",[["state","\"finished\""],["winner","\"short\""]]],` +
		`[2,"admin",[["short: vars","{\"style\":\"terse\"}"],["phase","2"]]],[1,"configuration",[]]]`
	if got := s.send(http.StatusOK, "GET", "/bot/history", "").Get(brief).Raw; got != want {
		t.Errorf("history = %s\nwant      %s", got, want)
	}
	if got := s.send(http.StatusOK, "GET", "/bot/history?before=4&limit=2", "").Get("events.#.version").Raw; got != "[3,2]" {
		t.Errorf("a page of the history = %s", got)
	}
}
