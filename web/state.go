package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/web/form"
)

// questionPage asks before a short form takes effect. Its button sends the form again.
type questionPage struct {
	frame
	Text, Button string
	Fields       url.Values
	Retype       *form.Control // a field to be put right
	Back         string
}

func (s *site) ask(c echo.Context, status int, title string, page questionPage) error {
	page.frame, page.Back = s.frame(c, title), reportPath(c.Param("name"))
	return show(c, status, "question.html", page)
}

// askAboutConflict shows what someone else has done, and lets the reader go on from there.
func (s *site) askAboutConflict(c echo.Context, saved *arms.Experiment, values url.Values, button string) error {
	state := string(saved.State)
	if saved.State == arms.StateFinished {
		state += ", and everyone gets " + saved.Winner
	} else if saved.Reason != "" {
		state += " by a guardrail"
	}
	values.Set("version", strconv.Itoa(saved.Version))
	values.Set("confirm", "yes")
	return s.ask(c, http.StatusConflict, "The experiment has changed", questionPage{
		Text:   fmt.Sprintf("%s was changed after you loaded the page, so nothing was done. It is now %s. %s", saved.Name, state, saved.Reason),
		Button: button + " anyway", Fields: values,
	})
}

// outdated reports whether a form was made from an older version of the experiment.
func outdated(values url.Values, saved *arms.Experiment) bool {
	return values.Get("version") != strconv.Itoa(saved.Version)
}

func editOf(saved *arms.Experiment) live.Edit {
	return live.Edit{By: arms.ByAdmin, Version: saved.Version}
}

// lostRace reports whether a change was saved between reading the experiment and writing it.
func lostRace(err error) bool {
	_, conflict := errors.AsType[*live.Conflict](err)
	return conflict
}

var stateVerbs = map[arms.State]string{arms.StateRunning: "Resume", arms.StatePaused: "Pause", arms.StateFinished: "Finish"}

func (s *site) setState(c echo.Context) error {
	saved, values, err := s.changing(c, shortForm)
	if err != nil {
		return err
	}
	state, winner := arms.State(values.Get("state")), values.Get("winner")
	switch {
	case stateVerbs[state] == "":
		return &arms.FieldError{Field: "state", Problem: "must be running, paused or finished"}
	case state == saved.State && winner == saved.Winner: // such as a second click
		return goTo(c, reportPath(saved.Name))
	case state == arms.StatePaused && saved.State == arms.StateRunning: // it undoes nobody's choice, and may be urgent
	case outdated(values, saved):
		return s.askAboutConflict(c, saved, values, stateVerbs[state])
	case saved.State == arms.StateFinished && state != arms.StateFinished && !values.Has("confirm"):
		values.Set("confirm", "yes")
		return s.ask(c, http.StatusOK, "Stop serving the winner?", questionPage{
			Text:   fmt.Sprintf("Everyone gets %s now. If you go on, the experiment has no winner, and users go back to the other arms.", saved.Winner),
			Button: stateVerbs[state] + " and drop the winner", Fields: values,
		})
	}
	if _, err := s.Catalog.SetState(c.Request().Context(), saved.Name, state, winner, editOf(saved)); err != nil {
		return s.askAgain(c, values, err)
	}
	return goTo(c, reportPath(saved.Name))
}

func (s *site) delete(c echo.Context) error {
	saved, values, err := s.changing(c, shortForm)
	switch {
	case errors.Is(err, store.ErrNotFound): // such as a second click
		return goTo(c, "/")
	case err != nil:
		return err
	case values.Get("name") != saved.Name:
		name := form.Control{Name: "name", Value: values.Get("name"), Label: "Type " + saved.Name + " to confirm", Fault: "That is not its name."}
		values.Del("name")
		return s.ask(c, http.StatusUnprocessableEntity, "Nothing was deleted", questionPage{Button: "Delete for good", Fields: values, Retype: &name})
	case outdated(values, saved):
		return s.askAboutConflict(c, saved, values, "Delete")
	}
	if err := s.Catalog.Delete(c.Request().Context(), saved.Name, editOf(saved)); err != nil {
		return s.askAgain(c, values, err)
	}
	return goTo(c, "/")
}

// askAgain offers to send a short form once more after it failed.
func (s *site) askAgain(c echo.Context, values url.Values, err error) error {
	if lostRace(err) {
		return sendAgain(c)
	}
	status, message := s.describe(c, err)
	return s.ask(c, status, "Nothing was changed", questionPage{Text: sentence(message), Button: "Try again", Fields: values})
}

// sendAgain has the browser repeat its request, which is then judged against the newer version.
func sendAgain(c echo.Context) error {
	return c.Redirect(http.StatusTemporaryRedirect, c.Request().URL.EscapedPath())
}
