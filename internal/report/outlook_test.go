package report

import (
	"math"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

func slowedBy(ratio float64) func(*chat) {
	return inVariant(func(c *chat) { c.wait, c.perToken = c.wait*ratio, c.perToken*ratio })
}

// verdict reads the comparison without its explanations, which is quicker.
func (a *chatApp) verdict(primary arms.Statistic) Verdict {
	in := a.input()
	in.Experiment.Primary.Statistic = primary
	return compare(in, reportAlpha).Comparisons[0].Verdict
}

func (a *chatApp) outlook(primary arms.Statistic) *Outlook {
	in := a.input()
	in.Experiment.Primary.Statistic = primary
	return Build(in).Comparisons[0].Outlook
}

func TestAVerdictComesAboutWhenTheOutlookSaid(t *testing.T) {
	for _, world := range []struct {
		name               string
		primary            arms.Statistic
		perUser, firstLook int
	}{{"p50", arms.P50, 1, 400}, {"p95 of repeat users", arms.P95, 4, 2000}} {
		var likely, atMost chatRate
		for seed := range chatRuns(t, 40) {
			app := newChatApp(seed, world.perUser, slowedBy(1+0.04*float64(seed%4))).run(world.firstLook)
			outlook := app.outlook(world.primary)
			if outlook == nil || outlook.Likely == nil {
				continue
			}
			for app.verdict(world.primary) == Undecided {
				app.run(app.made / 10)
			}
			needed := float64(2 * app.made)
			soFar := float64(2 * world.firstLook)
			likely.count(math.Abs(math.Log2(needed/(soFar+float64(outlook.Likely.Calls)))) <= 1)
			atMost.count(needed <= 1.1*(soFar+float64(outlook.AtMost.Calls))) // looks are a tenth apart
		}
		likely.within(t, world.name+": the calls needed in all are within a factor of two of the likely figure", 0.6, 1)
		atMost.within(t, world.name+": a verdict comes by the larger figure", 0.9, 1)
	}
}

func TestTheChangeThatAWeekCanShowIsShownFourTimesInFive(t *testing.T) {
	const week = 7 * 24 * 60
	var shown chatRate
	for seed := range chatRuns(t, 40) {
		if outlook := newChatApp(seed, 4, nil).run(1000).outlook(arms.P50); outlook != nil {
			in := newChatApp(-seed-1, 4, slowedBy(1+outlook.Horizons[0].Change)).run(1000 + week).input()
			shown.count(*compare(in, reportAlpha).Comparisons[0].Metrics[arms.Total][arms.P50].Low > 1)
		}
	}
	shown.within(t, "the change is shown", 0.65, 0.97)
}

func TestDaysFollowFromTheRateOfCalls(t *testing.T) {
	outlook := newChatApp(1, 1, nil).run(200).outlook(arms.P50)
	if perDay := *outlook.CallsPerDay; math.Abs(perDay-2*24*60) > 20 || *outlook.AtMost.Days != float64(outlook.AtMost.Calls)/perDay {
		t.Errorf("%g calls a day, and %d calls take %g days", perDay, outlook.AtMost.Calls, *outlook.AtMost.Days)
	}
	undated := newChatApp(1, 1, func(c *chat) { c.StartedAt = arms.Call{}.StartedAt }).run(200).outlook(arms.P50)
	if undated.Likely.Calls != outlook.Likely.Calls || undated.Likely.Days != nil || undated.Horizons != nil || strings.Contains(undated.Text, "(") {
		t.Errorf("without dates: %+v", undated)
	}
	monthLater := inVariant(func(c *chat) { c.StartedAt = c.StartedAt.AddDate(0, 1, 0) })
	if apart := newChatApp(1, 1, monthLater).run(200).outlook(arms.P50); apart.CallsPerDay != nil {
		t.Errorf("arms that ran a month apart give %g calls a day", *apart.CallsPerDay)
	}
}

func TestWithoutAnIntervalTheOutlookSaysWhatIsMissing(t *testing.T) {
	for obstacle, app := range map[string]*chatApp{
		"":           newChatApp(1, 1, nil).run(30),
		"units":      newChatApp(1, 1000, nil).run(2000),
		"unfinished": newChatApp(1, 1, func(c *chat) { c.deadline = 7000 }).run(2000),
	} {
		says := map[string]string{"": "at least", "units": "more units", "unfinished": "lower percentile"}[obstacle]
		o := app.outlook(arms.P95)
		if o == nil || o.Obstacle != obstacle || (o.AtLeast != nil) != (obstacle == "") || o.Likely != nil || !strings.Contains(o.Text, says) {
			t.Errorf("outlook = %+v, want the obstacle %q", o, obstacle)
		}
	}
	if outlook := newChatApp(1, 1, slowedBy(2)).run(2000).outlook(arms.P95); outlook != nil {
		t.Errorf("a decided comparison has the outlook %q", outlook.Text)
	}
}
