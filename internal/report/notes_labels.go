package report

// labelTexts follow a count of calls.
var labelTexts = map[string]string{
	"unread_unit": " had a Tailgate-Unit or Tailgate-Turn that is not UTF-8, or is over 256 bytes. Its SHA-256 took its place.",
	"unread_tags": " had a part of Tailgate-Tags that could not be read, and was dropped. " +
		"Write up to 32 tags like region=eu,plan=pro, each once, in UTF-8 and with no comma in a value.",
	"unread_elapsed": " had a Tailgate-Elapsed-Ms that is not a number of milliseconds between 0 and 30 days. It was dropped.",
	"unread_arm": " had a Tailgate-Preview that names no arm, or a Tailgate-Arm although Tailgate assigns the arms. " +
		"It was dropped, and an arm was assigned as usual.",
	"no_arm": " named none of the arms in Tailgate-Arm. Each got the control, and is left out.",
}

// noteLabels names the headers that could not be read.
func (a *analysis) noteLabels() {
	hashed := a.total(func(s *armData) int64 { return s.calls.UnreadUnit })
	a.noteIf(hashed > 0, Note{Code: "unread_unit", Count: hashed})
	a.warnOf("unread_tags", "", a.total(func(s *armData) int64 { return s.calls.UnreadTags }))
	a.warnOf("unread_elapsed", "", a.total(func(s *armData) int64 { return s.calls.UnreadElapsed }))
	a.warnOf("unread_arm", "", a.total(func(s *armData) int64 { return s.calls.UnreadArm }))
	a.warnOf("no_arm", "", a.total(func(s *armData) int64 { return s.calls.NoArm }))
}
