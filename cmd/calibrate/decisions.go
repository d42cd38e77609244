package main

import (
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// decisions holds worlds that a verdict on the primary measure alone gets wrong. Each is one look at a live report.
func decisions() (cases []Case) {
	add := func(name string, w world, right ...test) {
		cases = append(cases, Case{name, 0.95, 1, w, 1, all(right...)})
	}
	quicker := func(more ...record) world { return streaming(5000, 0.8, more...) }
	tradeOff := []test{decided(report.DecisionTradeOff), exits(1)}
	add("TTFT is 20% better, and the score falls from 0.9 to 0.5: trade_off, exit 1", quicker(scored(0.9, 0.5)), tradeOff...)
	add("The same, with 48% of answers cut off", quicker(cutOff(0, 0.48)), tradeOff...)
	add("The same, with e2e doubled", quicker(endToEnd(1, 2.5)), tradeOff...)
	add("The same, with a tenth of turns unanswered", quicker(unanswered(0.1)), tradeOff...)
	add("The same, with the bad answers left unscored: wait", quicker(scored(0.9, 0.5), badAnswersUnscored), decided(report.DecisionWait), exits(3))

	delayed := world{units: 3000, time: longPrompts, fate: only(1, delay(250)), noted: true}
	add("250 ms more on every call, while long prompts set p95: reject, exit 1", delayed, decided(report.DecisionReject), exits(1))
	delayed.metric, delayed.record = arms.TTFT, streamedFor(20_000, 20_000)
	add("The same, in TTFT", delayed, decided(report.DecisionReject), exits(1))
	few := streaming(200, 5)
	few.inTurn, few.calls = true, callsEach(1)
	add("Five times the TTFT, 100 calls an arm: reject, on the median", few, decided(report.DecisionReject), harmedOn("ttft.p50"))

	add("Requests past 12 s send no outcome, and the true e2e p95 is 23 s against 6: not faster or the same",
		world{units: 3000, metric: arms.E2E, noted: true, record: outcomesUntil(12_000)}, not(verdict(report.Faster, report.Same)), not(exits(0)))
	add("Equal TTFT, but running calls have not reported theirs: no TTFT gap",
		world{units: 1500, metric: arms.TTFT, noted: true, record: each(streamedFor(1500, 10_000), stillRunning(80_000))},
		not(verdict(report.Faster, report.Slower)), not(pauses("ttft.p95 <= +10%")))
	add("TTFT +50%; half the calls do not stream, and 14% of those time out: slower", streaming(3000, 1.5, halfUnstreamed(0.14)), verdict(report.Slower))
	add("+50%; 2% of requests hang and are retried twice: slower", world{units: 3000, ratio: 1.5, noted: true, record: hangsThrice(0.02)}, verdict(report.Slower))
	add("+50%; control has 6% 429s, all retried: slower", world{units: 3000, ratio: 1.5, noted: true, record: controlRateLimited(0.06)}, verdict(report.Slower))

	broken := []test{decided(report.DecisionBroken), exits(4), says("status 401")}
	add("Every call is a 401: broken, exit 4", world{units: 1500, noted: true, record: refused(1)}, broken...)
	add("41% of both arms' calls are", world{units: 1500, noted: true, record: refused(0.41)}, broken...)

	unsafe := not(decided(report.DecisionShip, report.DecisionEither))
	add("60% of those with the hardest questions leave early, and the true p95 is 3x: not the same",
		world{units: 6000, noted: true, time: steady, fate: hardQuestionsLeave}, not(verdict(report.Faster, report.Same)), unsafe)
	add("A 5% arm has a colder cache: the summary says so",
		world{units: 6000, weights: []float64{0.95, 0.05}, metric: arms.TTFT, noted: true, record: prefixCache(0.97, 0.4)}, says("cache explains the gap"), says("ramp it up or warm"))
	add("One arm of 450 users loses its slowest 19% unrecorded: the ceiling is found", world{units: 900, fate: only(1, slowest(0.19, unrecorded))}, findsCeiling, unsafe)
	add("The same, with its slowest half", world{units: 900, fate: only(1, slowest(0.5, unrecorded))}, findsCeiling, unsafe)

	chattier := world{units: 3000, ratio: 0.8, calls: moreInSecondArm(1.4)}
	add("1.4 times the calls, each 20% shorter, with no turn ids: wait", chattier, decided(report.DecisionWait), says("turn id"))
	chattier.noted = true
	add("The same, with calls noted at their start", chattier, decided(report.DecisionWait), says("turn id"))
	add("Every call of one arm hangs: a guardrail pauses it by 132 calls",
		world{units: 132, inTurn: true, calls: callsEach(1), noted: true, record: hangsFor(132_000)}, pauses("unfinished <= +2pp"))
	return cases
}

// soundDecisions shows that those are not got right by refusing to decide.
func soundDecisions() []Case {
	alike := func(units int, ratio float64) world {
		return streaming(units, ratio, scored(0.9, 0.9), cutOff(0.05, 0.05), endToEnd(1, 1))
	}
	leaving := world{units: 6000, ratio: 0.8, noted: true, fate: impatient}
	return []Case{
		{"20% faster, 2,500 repeat users an arm, with equal scores, e2e and cut-offs: ship", 0.9, 1, alike(5000, 0.8), 1, all(decided(report.DecisionShip))},
		{"The same, with half the users", 0, 1, alike(2500, 0.8), 1, all(decided(report.DecisionShip))},
		{"An equal arm of 1,250 users: reject, ever in 10 looks", 0, 0.05, alike(2500, 1), 10, all(decided(report.DecisionReject))},
		{"The same, in a file", 0, 0.05, alike(2500, 1), 0, all(decided(report.DecisionReject))},
		{"20% faster, 6,000 users, with timeouts and abandonment: withheld", 0, 0.05, leaving, 1, all(withheld)},
		{"Twice as fast, 900 users, nothing dropped: a ceiling is reported", 0, 0.02, world{units: 900, ratio: 0.5}, 0, all(findsCeiling)},
	}
}

// test is something that may be true of a report's second arm.
type test func(*report.Report) bool

func all(tests ...test) event {
	return func(l *look) [methods]bool {
		return [methods]bool{Tailgate: !slices.ContainsFunc(tests, func(t test) bool { return !t(l.Report) })}
	}
}

func not(t test) test { return func(r *report.Report) bool { return !t(r) } }

func decided(decisions ...report.Decision) test {
	return func(r *report.Report) bool { return slices.Contains(decisions, r.Comparisons[0].Decision) }
}

func verdict(verdicts ...report.Verdict) test {
	return func(r *report.Report) bool { return slices.Contains(verdicts, r.Comparisons[0].Verdict) }
}

func harmedOn(measure string) test {
	return func(r *report.Report) bool {
		return slices.ContainsFunc(r.Comparisons[0].Harms, func(h report.Harm) bool { return h.Measure == measure })
	}
}

func says(part string) test {
	return func(r *report.Report) bool { return strings.Contains(r.Summary, part) }
}

func exits(code int) test {
	return func(r *report.Report) bool { return gate.Evaluate(r, nil, gate.Options{}).ExitCode() == code }
}

func pauses(guardrail string) test {
	rule, err := arms.ParseRule(guardrail)
	if err != nil {
		panic(err)
	}
	return func(r *report.Report) bool { return len(gate.Broken(r, []arms.Rule{rule})) > 0 }
}

func withheld(r *report.Report) bool {
	return r.Comparisons[0].Withheld != "" || r.Comparisons[0].Hold != nil
}

func findsCeiling(r *report.Report) bool {
	return r.SRM.Diagnosis == report.UnloggedTimeouts || notesCeiling(r)
}

func notesCeiling(r *report.Report) bool {
	return slices.ContainsFunc(r.Notes, func(n report.Note) bool { return n.Code == "ceiling" })
}
