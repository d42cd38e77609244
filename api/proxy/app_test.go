package proxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/scripted"
)

// withExperiments gives the site's app these in place of its own. They are named x0, x1 and so on.
func withExperiments(settings ...string) func(*site) {
	return func(s *site) {
		s.app.Experiments = nil
		for i, members := range settings {
			e := &arms.Experiment{Name: fmt.Sprint("x", i), App: "e", Provider: "own", Status: arms.Status{ID: int64(i + 1)}}
			if err := json.Unmarshal([]byte("{"+members+"}"), e); err != nil {
				s.tb.Fatal(err)
			}
			e.SetDefaults()
			s.app.Experiments = append(s.app.Experiments, e)
		}
	}
}

// oneArm is an experiment in which everyone gets the arm "a".
func oneArm(members string) string { return `"arms":[{"name":"a",` + members + `}]` }

const plannerBody = `{"model":"m","messages":[{"role":"system","content":"You plan. Explain."},{"role":"user","content":"Q"}]}`

func TestChangesApplyInOrderAndMatchingReadsTheRequestAsSent(t *testing.T) {
	provider, requests := watched()
	s := start(t, twoArms, provider, withExperiments(
		oneArm(`"model":"shipped","system":"You chart. Ramble."`)+`,"state":"finished","winner":"a"`,
		oneArm(`"system_replace":{"find":"Ramble.","with":"Be brief."}`)+`,"match":{"model":"m","prompt":"You plan","tags":{"plan":"free"}}`,
		oneArm(`"system_append":"Never."`)+`,"match":{"model":"shipped"}`,
		oneArm(`"system_append":"Never."`)+`,"match":{"prompt":"You chart"}`,
		oneArm(`"system_append":"Never."`)+`,"match":{"tags":{"plan":"pro"}}`,
		oneArm(`"system_replace":{"find":"Absent.","with":""},"params":{"seed":1}`),
	))
	r := s.chat(plannerBody, "Tailgate-Tags: plan=free")
	if got := receive(t, requests); got.Model != "shipped" || got.System != "You chart. Be brief." || !strings.Contains(string(got.Body), `"seed":1`) {
		t.Errorf("the provider got %s", got.Body)
	}
	first, second := s.nextCall(), s.nextCall()
	if _, calls := s.stored(); len(calls) != 2 || r.header.Get(armHeader) != "x0=a, x1=a, x5=a" || first.ID != r.header.Get(callHeader) || second.ID != first.ID ||
		first.Flags&arms.PassageMissing != 0 || second.Flags&arms.PassageMissing == 0 || first.Total != second.Total {
		t.Errorf("%v\n%+v", r.header, calls)
	}
}

func TestAUnitOutsideTheTrafficGetsTheControlAndIsNotCounted(t *testing.T) {
	provider, requests := watched()
	s := start(t, `"traffic":"50%","arms":[{"name":"control","model":"usual"},{"name":"variant","model":"other"}]`, provider)
	counted := 0
	for i := range 40 {
		unit := fmt.Sprint(i)
		r, model := s.chat(wholeBody, "Tailgate-Unit: "+unit), receive(t, requests).Model
		if s.experiment.Covers(unit) {
			counted++
		} else if model != "usual" || r.header.Get(armHeader) != "control" || r.header.Get(callHeader) != "" {
			t.Errorf("%s got %s, %v", unit, model, r.header)
		}
	}
	if _, calls := s.stored(); len(calls) != counted || counted < 10 || counted > 30 {
		t.Errorf("%d calls were stored, of %d in the traffic", len(calls), counted)
	}
}

func TestHeadersNameAnArmForEachExperiment(t *testing.T) {
	const unlikely = `"arms":[{"name":"a","weight":1},{"name":"b, c=d","weight":0},{"name":"b","weight":0}]`
	s := start(t, twoArms, always(scripted.Reply{}), withExperiments(unlikely, unlikely+`,"assignment":"external"`, `"match":{"model":"z"},"arms":[{"name":"far"}]`))
	for _, c := range []struct {
		header, served    string
		records, previews int
	}{
		{"Tailgate-Arm: x1=b", "x0=a, x1=b", 2, 0},
		{"Tailgate-Arm: b", "x0=a, x1=b", 2, 0},
		{"Tailgate-Arm: deleted=b, x0=b, x1 = b, c=d", "x0=a, x1=b, c=d", 2, 0},
		{"Tailgate-Arm: x1=renamed", "x0=a, x1=a", 1, 0},
		{"Tailgate-Unit: the app does not know x1", "x0=a, x1=a", 1, 0},
		{"Tailgate-Preview: x1=b, x0=b, c=d", "x0=b, c=d, x1=b", 2, 2},
		{"Tailgate-Preview: x1=b", "x0=a, x1=b", 2, 2},
		{"Tailgate-Preview: far", "x0=a, x1=a", 1, 1},
		{"Tailgate-Preview: x0=misspelt", "x0=a, x1=a", 1, 0},
		{"Tailgate-Preview: misspelt", "x0=a, x1=a", 1, 0},
		{"Tailgate-Preview: deleted=b", "x0=a, x1=a", 1, 0},
	} {
		r := s.chat(wholeBody, c.header)
		records, previews := 0, 0
		for range len(s.ended) {
			call := s.nextCall()
			if call.Flags&arms.Unchangeable != 0 { // left out, for want of an arm
				continue
			}
			if records++; call.Preview {
				previews++
			}
		}
		if r.status != http.StatusOK || r.header.Get(armHeader) != c.served || records != c.records || previews != c.previews {
			t.Errorf("%+v: %d %v, %d records, %d previews", c, r.status, r.header, records, previews)
		}
	}
}

func TestAFaultInOneExperimentSparesTheCallAndTheOthers(t *testing.T) {
	provider, requests := watched()
	s := start(t, twoArms, provider, withExperiments(oneArm(`"provider":"gone","model":"theirs"`), oneArm(`"system":"S"`)))
	r, faulty, sound := s.chat(wholeBody), s.nextCall(), s.nextCall()
	if got := receive(t, requests); r.status != http.StatusOK || got.Model != "m" || got.System != "S" || faulty.Ending != arms.Error || sound.Ending != arms.OK {
		t.Errorf("%+v\n%s\n%+v\n%+v", r, got.Body, faulty, sound)
	}
}

func TestAnAppWithoutExperimentsPassesAnythingThrough(t *testing.T) {
	provider, requests := watched()
	s := start(t, twoArms, provider, withExperiments())
	r := s.chat(streamBody, "Tailgate-Arm: variant", "Tailgate-Preview: variant")
	if open, _ := s.stored(); string(receive(t, requests).Body) != streamBody || r.status != http.StatusOK || r.header.Get(armHeader) != "" || len(open) > 0 {
		t.Errorf("%+v", r)
	}
}

func TestACallThatDoesNotMatchIsUnchangedAndKeptOnlyIfItMayShareATurn(t *testing.T) {
	requests := make(chan scripted.Request, 1)
	provider := scripted.New(func(r scripted.Request) (reply scripted.Reply) {
		if requests <- r; r.Prompt == "Search" {
			reply.ToolCalls = []scripted.ToolCall{{Name: "search"}}
		}
		return reply
	})
	s := start(t, oneArm(`"model":"other"`)+`,"match":{"prompt":"You plan"},"timeout":"1ms"`, provider)
	withTools := strings.Replace(streamBody, "{", `{"tools":[],`, 1)
	for _, c := range [][2]string{
		{streamBody, "Tailgate-Unit: u"}, {withTools, "Tailgate-Unit: u"}, // which share none
		{streamBody, "Tailgate-Turn: t"}, {strings.Replace(withTools, "Q", "Search", 1), "Tailgate-Unit: u"},
		{strings.Replace(streamBody, "}]", `},{"role":"tool","tool_call_id":"call_abcdef"}]`, 1), "Tailgate-Unit: u"},
	} {
		if r := s.chat(c[0], c[1]); string(receive(t, requests).Body) != c[0] || r.header.Get(armHeader) != "" || r.err != nil {
			t.Errorf("%q: %+v", c, r)
		}
	}
	_, calls := s.stored()
	if len(calls) != 3 {
		t.Fatalf("%d calls were stored", len(calls))
	}
	for _, c := range calls {
		if c.Flags&arms.Unmatched == 0 || c.Ending != arms.OK || !c.TTFT.Known || c.Check() != nil {
			t.Errorf("%+v", c)
		}
	}
}

func TestACallHasTheShortestDeadlineThatWasSet(t *testing.T) {
	for timeouts, want := range map[[2]string]float64{{"30s", "5s"}: 5000, {"10m", "30m"}: 1_800_000} {
		s := start(t, twoArms, always(scripted.Reply{}), withExperiments(twoArms+`,"timeout":"`+timeouts[0]+`"`, twoArms+`,"timeout":"`+timeouts[1]+`"`))
		s.chat(wholeBody)
		if first, second := s.nextCall(), s.nextCall(); first.Timeout.Value != want || second.Timeout.Value != want {
			t.Errorf("%v: want %v", timeouts, want)
		}
	}
}
