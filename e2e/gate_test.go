package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/client"
)

// armCalls returns an arm's calls as JSON Lines, taking from ms up to a tenth longer.
func armCalls(arm string, calls int, ms float64) string {
	var lines strings.Builder
	for i := range calls {
		fmt.Fprintf(&lines, `{"id":"%s-%d","arm":%[1]q,"ending":"ok","noted":true,"total_ms":%[3]g}`+"\n", arm, i, ms*(1+0.1*float64(i)/float64(calls)))
	}
	return lines.String()
}

func TestGateGivesEachExitCodeOnALiveExperiment(t *testing.T) {
	experiments := map[string]string{
		"equal":     armCalls("control", 2000, 1000) + armCalls("new", 2000, 1000),
		"slower":    armCalls("control", 2000, 1000) + armCalls("new", 2000, 1500),
		"thin":      armCalls("control", 50, 1000) + armCalls("new", 50, 1000),
		"lopsided":  armCalls("control", 2000, 1000) + armCalls("new", 1000, 1500),
		"one-sided": armCalls("control", 500, 1000),
		"empty":     "",
	}
	dir, config := t.TempDir(), "experiments:\n"
	for name := range experiments {
		config += "  - {name: " + name + ", interface: blocking, assignment: external, arms: [{name: control}, {name: new}]}\n"
	}
	writeFile(t, dir, "tailgate.yaml", config)
	server := serve(t, dir, nil)
	for name, calls := range experiments {
		if _, err := client.New(server.url, "").Import(t.Context(), name, strings.NewReader(calls)); err != nil {
			t.Fatal(name, err)
		}
	}

	server.run(t, "gate", "equal").expect(t, 0, "Gate: PASS", "total.p95 <= +10%")
	server.run(t, "gate", "slower").expect(t, 1, "new breaks total.p95 <= +10%")
	server.run(t, "gate", "slower", "--margin", "60%").expect(t, 0)
	server.run(t, "gate", "slower", "--format", "junit").expect(t, 1, `failures="`, "<failure ")
	server.run(t, "gate", "slower", "--format", "html").expect(t, 1, "Gate: FAIL")
	server.run(t, "gate", "thin", "--rule", "total.p99 <= +10%").expect(t, 3, "more calls")
	server.run(t, "gate", "thin", "--rule", "total.p99 <= +10%", "--undecided", "pass").expect(t, 0)
	server.run(t, "gate", "lopsided").expect(t, 4, "cannot be trusted")
	server.run(t, "gate", "one-sided", "--undecided", "pass").expect(t, 4)
	server.run(t, "gate", "empty", "--undecided", "pass").expect(t, 3, "has no calls")
	server.run(t, "gate", "absent").expect(t, 2, "absent")
	server.run(t, "gate", "lopsided", "--rule", "total.p95 < 10").expect(t, 2, "rule")
	server.run(t, "gate", "equal", "--rule", "total.typical <= +10%").expect(t, 2, "paired data")
	server.run(t, "gate", "equal", "--arm", "old").expect(t, 2, `no arm "old"`)

	var got struct {
		Control string
		Gate    struct{ Outcome string }
	}
	output := server.run(t, "gate", "slower", "--format", "json").expect(t, 1).stdout
	if err := json.Unmarshal([]byte(output), &got); err != nil || got.Control != "control" || got.Gate.Outcome != "fail" {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestGateExitsWithTwoWhenTheServerDoesNotAnswer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if connection, err := listener.Accept(); err == nil {
			connection.Close()
		}
	}()
	tailgate(t, t.TempDir(), "gate", "any", "--undecided", "pass", "--server", listener.Addr().String()).expect(t, 2)
}
