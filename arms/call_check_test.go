package arms

import (
	"strings"
	"testing"
	"time"
)

func TestADateFarInTheFutureIsRefused(t *testing.T) {
	for date, refused := range map[time.Time]bool{
		time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC): true,
		time.Now().AddDate(2, 0, 0):                 true,
		time.Now().Add(14 * time.Hour):              false, // a local time taken for UTC
		{}:                                          false,
	} {
		err := (&Call{Arm: "a", Ending: OK, Total: Some(1.0), StartedAt: date}).Check()
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "in the future") {
			t.Errorf("%s: %v", date, err)
		}
	}
}
