package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/form"
)

// menuLength bounds the values of one tag in the menu. Any other can go in the address.
const menuLength = 100

// filterNames lists what an address can say of a report. Anything else in it is ignored.
var filterNames = []string{"phase", "since", "until", "tag", "source", "by", "primary", "margin", "per"}

// filters is the form above a report. All that it holds is in the page's address.
// Every link that it makes names the phase, so that it shows the same calls later,
// unless the report may pool several.
type filters struct {
	name   string
	values url.Values
	shown  arms.Filter // of the report, with ages turned into times

	Phase, Since, Until, Tag, By, Primary, Per form.Control
}

// chip is a filter in force that has no control of its own.
type chip struct{ Name, Value, Without string }

func newFilters(name string, address url.Values, phases []arms.Phase) filters {
	values := maps.Clone(address)
	maps.DeleteFunc(values, func(name string, _ []string) bool { return !slices.Contains(filterNames, name) })
	control := func(name, label string) form.Control {
		return form.Control{Name: name, Value: values.Get(name), Label: label}
	}
	f := filters{
		name: name, values: values,
		Phase:   form.Control{Name: "phase", Value: cmp.Or(values.Get("phase"), strconv.Itoa(len(phases))), Label: "Phase"}.Or("", "latest"),
		Since:   control("since", "Since").Like("the start"),
		Until:   control("until", "Until").Like("now"),
		Tag:     form.Control{Name: "tag", Label: "Only"}.Or("", "all calls"),
		By:      control("by", "Split by").Or("", "nothing"),
		Primary: control("primary", "Judge by").Or("", "default"),
		Per:     control("per", "Per").Or("", "turn"),
	}
	if last := len(phases) - 1; last > 0 && phases[last].Experiment.PoolsWith(&phases[last-1].Experiment) {
		f.Phase.Value = values.Get("phase") // naming the latest would leave out the others
	}
	for _, phase := range slices.Backward(phases) {
		number := strconv.Itoa(phase.Number)
		f.Phase = f.Phase.Or(number, number+", from "+phrase.Moment(phase.StartedAt))
	}
	return f
}

// refuse marks the control that is at fault, and words the fault with its label.
func (f *filters) refuse(fault *arms.FieldError) string {
	for _, control := range []*form.Control{&f.Phase, &f.Since, &f.Until, &f.Tag, &f.By, &f.Primary, &f.Per} {
		if control.Name == fault.Field {
			control.Fault = fault.Problem
			return control.Label + ": " + fault.Problem
		}
	}
	return strings.TrimPrefix(fault.Error(), ": ")
}

// offer adds the choices that the report's calls allow.
func (f *filters) offer(r *report.Report) {
	if f.shown = r.Filter; len(r.Phases) > 1 {
		f.Phase.Options[0].Label = "pooled"
	}
	var tags, measures []string
	for _, tag := range r.Tags {
		if _, chosen := r.Filter.Tags[tag.Name]; chosen || tag.TooMany {
			continue
		}
		tags = append(tags, tag.Name)
		for _, value := range tag.Values[:min(len(tag.Values), menuLength)] {
			f.Tag = f.Tag.Or(tag.Name+":"+value.Value, tag.Name+": "+value.Value)
		}
	}
	for _, metric := range arms.Metrics {
		if slices.ContainsFunc(r.Arms, func(arm report.ArmSummary) bool { return arm.Metrics[metric] != nil }) {
			for _, statistic := range arms.Percentiles {
				measures = append(measures, arms.Measure{Metric: metric, Statistic: statistic}.String())
			}
		}
	}
	if r.HasTurns() || r.Per == arms.PerCall && f.Per.Value != "" {
		f.Per = f.Per.Or(string(arms.PerCall), "call")
	}
	f.By, f.Primary = f.By.Among(tags), f.Primary.Among(measures)
}

// Chips lists the filters in force that have no control.
func (f filters) Chips() (chips []chip) {
	for _, name := range []string{"tag", "source", "margin"} {
		for i, value := range f.values[name] {
			if value != "" {
				chips = append(chips, chip{name, value, f.link(name, slices.Delete(slices.Clone(f.values[name]), i, i+1)...)})
			}
		}
	}
	return chips
}

// Active reports whether the address asks for anything but the usual report.
func (f filters) Active() bool { return queryString(f.values) != "" }

// Cleared links to the usual report.
func (f filters) Cleared() string { return reportPath(f.name) }

// Pinned returns the filters with their phase.
func (f filters) Pinned() url.Values {
	values := url.Values{}
	maps.Copy(values, f.values)
	values.Set("phase", f.Phase.Value)
	return values
}

// Link links to the report as it is shown.
func (f filters) Link() string { return reportPath(f.name) + queryString(f.Pinned()) }

// Only links to the report on one more tag value.
func (f filters) Only(tag, value string) string {
	values := f.with("tag", append(slices.Clip(f.values["tag"]), tag+":"+value)...)
	values.Del("by")
	return reportPath(f.name) + queryString(values)
}

// Calls links to the list of an arm's calls with one ending.
func (f filters) Calls(arm, ending string) string {
	values := f.with("arm", arm)
	values.Set("ending", ending)
	return reportPath(f.name) + "/calls" + queryString(values)
}

// Download links to the report as html or json, or to its calls as csv or jsonl.
func (f filters) Download(format string) string {
	switch format {
	case "html":
		return reportPath(f.name) + "/report.html" + queryString(f.exact())
	case "json":
		return "/api/v1" + reportPath(f.name) + "/report" + queryString(f.exact())
	}
	return f.export(format, true)
}

// Uncounted links to the calls that pass the filters but are no part of the report.
func (f filters) Uncounted() string { return f.export("csv", false) }

func (f filters) export(format string, inReport bool) string {
	values := f.exact()
	values.Del("by") // the rest decide which phases are pooled, and which calls count
	values.Set("format", format)
	values.Set("in_report", strconv.FormatBool(inReport))
	return "/api/v1" + reportPath(f.name) + "/calls" + queryString(values)
}

// exact is Pinned with the report's own times, since an age moves on.
func (f filters) exact() url.Values {
	values := f.Pinned()
	for name, at := range map[string]time.Time{"since": f.shown.Since, "until": f.shown.Until} {
		if !at.IsZero() {
			values.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	return values
}

func (f filters) link(name string, values ...string) string {
	return reportPath(f.name) + queryString(f.with(name, values...))
}

func (f filters) with(name string, values ...string) url.Values {
	next := f.Pinned()
	next[name] = values
	return next
}

// queryString leaves out what is empty.
func queryString(values url.Values) string {
	kept := url.Values{}
	for name, all := range values {
		kept[name] = slices.DeleteFunc(slices.Clone(all), func(value string) bool { return value == "" })
	}
	return strings.TrimSuffix("?"+kept.Encode(), "?")
}
