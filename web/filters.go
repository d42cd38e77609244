package web

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/phrase"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web/form"
)

// menuLength bounds the values of one tag in the menu. Any other can go in the address.
const menuLength = 100

// filters is the form above a report. All that it holds is in the page's address.
type filters struct {
	name   string
	values url.Values
	phase  int // of the report

	Phase, Since, Until, Tag, By, Primary form.Control
}

// chip is a filter in force that has no control of its own.
type chip struct{ Name, Value, Without string }

func newFilters(name string, values url.Values, phases []arms.Phase) filters {
	control := func(name, label string) form.Control {
		return form.Control{Name: name, Value: values.Get(name), Label: label}
	}
	f := filters{
		name: name, values: values,
		Phase:   control("phase", "Phase").Or("", "current"),
		Since:   control("since", "Since").Like("the start"),
		Until:   control("until", "Until").Like("now"),
		Tag:     form.Control{Name: "tag", Label: "Only"}.Or("", "all calls"),
		By:      control("by", "Split by").Or("", "nothing"),
		Primary: control("primary", "Judge by").Or("", "default"),
	}
	for _, phase := range slices.Backward(phases) {
		number := strconv.Itoa(phase.Number)
		f.Phase = f.Phase.Or(number, number+", from "+phrase.Moment(phase.StartedAt))
	}
	return f
}

// offer adds the choices that the report's calls allow.
func (f *filters) offer(r *report.Report) {
	f.phase = r.Phase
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
	f.By, f.Primary = f.By.Among(tags), f.Primary.Among(measures)
}

// Chips lists the tags, source and margin in force.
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

// Only links to the report on one more tag value.
func (f filters) Only(tag, value string) string {
	values := f.with("tag", append(slices.Clip(f.values["tag"]), tag+":"+value)...)
	values.Del("by")
	return reportPath(f.name) + queryString(values)
}

// Download links to the report or its calls, as filtered: html, json, csv or jsonl.
func (f filters) Download(format string) string {
	// Calls are exported from every phase unless one is named.
	values := f.with("phase", strconv.Itoa(f.phase))
	api := "/api/v1" + reportPath(f.name)
	switch format {
	case "html":
		return reportPath(f.name) + "/report.html" + queryString(values)
	case "json":
		return api + "/report" + queryString(values)
	}
	maps.DeleteFunc(values, func(name string, _ []string) bool { return name == "by" || name == "primary" || name == "margin" })
	values.Set("format", format)
	return api + "/calls" + queryString(values)
}

func (f filters) link(name string, values ...string) string {
	return reportPath(f.name) + queryString(f.with(name, values...))
}

func (f filters) with(name string, values ...string) url.Values {
	next := url.Values{}
	maps.Copy(next, f.values)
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
