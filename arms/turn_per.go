package arms

import "fmt"

// Per says what a report's figures are about.
type Per string

// The choices. The zero value means PerTurn.
const (
	PerTurn Per = "turn"
	PerCall Per = "call"
)

// ParsePer reads a user's choice, which may be empty.
func ParsePer(text string) (Per, error) {
	switch per := Per(text); per {
	case "", PerTurn:
		return PerTurn, nil
	case PerCall:
		return per, nil
	}
	return "", fmt.Errorf("%.40q is neither turn nor call", text)
}
