package report

import (
	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/tally"
)

// explain adds what describes the result and decides nothing. The report's
// arms, verdicts and diagnosis are complete by then.
func explain(r *Report, in Input) {
	alpha := in.alphaEach(reportAlpha)
	sides := make(map[string]side, len(r.Arms))
	for i := range r.Arms {
		arm := &r.Arms[i]
		sides[arm.Name] = sideOf(in, arm)
		arm.Profile = sides[arm.Name].profile(in.critical(reportAlpha, arm.Calls))
	}
	for i := range r.Comparisons {
		comparison := &r.Comparisons[i]
		arm, control := sides[comparison.Arm], sides[r.Control]
		comparison.Why = contrast{
			arm: arm, control: control,
			z:           in.critical(alpha, min(arm.reported.Calls, control.reported.Calls)),
			trusted:     !r.SRM.Diagnosis.Untrustworthy() && comparison.Withheld == "",
			finishAlike: r.SRM.Diagnosis == Healthy,
			streaming:   in.Experiment.Interface != arms.Blocking,
			oneProvider: arm.provider == control.provider,
		}.why()
		comparison.Outlook = outlookOf(r, in, comparison, arm.reported)
	}
	r.Breakdown = breakdownOf(r, in)
	r.Timeline = timelineOf(in.Tally.Timeline, r.Arms, in.Phases)
	r.Tags = tagsOf(sides)
}

func sideOf(in Input, arm *ArmSummary) side {
	s := side{Detail: new(tally.Detail), name: arm.Name, reported: arm}
	if calls := in.Tally.Arms[arm.Name]; calls != nil {
		s.Detail = &calls.Detail
	}
	if planned := in.Experiment.Arm(arm.Name); planned != nil {
		s.price, s.provider = planned.Price, in.Experiment.ProviderOf(planned)
	}
	return s
}
