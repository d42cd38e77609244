package tally

import (
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// Format 1 has no names: its fields come in the order given here, which never changes.

const endingsOfFormat1 = "ok timeout abandoned error lost running"

var metricsOfFormat1 = []arms.Metric{"ttft", "first_answer", "itl", "stall", "total", "e2e", "output_tokens", "input_tokens"}

func (in *decoder) inOrder(r record, names string) {
	fields := r.fields()
	for name := range strings.FieldsSeq(names) {
		in.field(name, fields)
	}
}

func (a *Arm) decodeFormat1(in *decoder) {
	const attempts = "started ended unfinished"
	in.inOrder(a, "calls "+endingsOfFormat1+
		" first_token reasoned broke_off unnoted passage_missing prompt_varied conversation_without_unit")
	if in.inOrder(&a.First, attempts); in.flag() {
		in.inOrder(&a.Retries, attempts)
	}
	in.inOrder(a, "sources models span")
	for _, metric := range metricsOfFormat1 {
		in.inOrder(a.readingsOf(metric), "finished reached censored hung presumed revised")
	}
	if series := in.count(16); series != 16 {
		in.damaged()
	}
	in.inOrder(&a.Detail, "total_time waiting_time writing_time written pace e2e_time input_length output_length "+
		"cached reasoning cut_off slow_to_read score finished timed_out_time cut_short_time "+
		"prompt queue length scores stages tags")
}

func (t *Timeline) decodeFormat1(in *decoder) {
	t.decodeArms(in, func(buckets int, next func() *Bucket) {
		for range buckets {
			b := next()
			in.inOrder(b, endingsOfFormat1)
			for _, metric := range [...]arms.Metric{arms.TTFT, arms.FirstAnswer, arms.Total} {
				b.sketchOf(metric).decodeFormat1(in)
			}
		}
	})
}

func (s *sketch) decodeFormat1(in *decoder) {
	s.shortest, s.longest, s.hung = in.sum(), in.sum(), int64(in.number(maxCount))
	s.finished.decode(in)
	s.censored.decode(in)
}
