package web

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
	"github.com/tailgate-ab/tailgate/internal/store"
	"github.com/tailgate-ab/tailgate/web/form"
	"github.com/tailgate-ab/tailgate/web/view"
)

type editPage struct {
	frame
	Saved     *arms.Experiment // nil for a new one
	Form      *form.Form
	Providers []string
	// Review is set when a save waits for the editor to confirm it.
	Review *review
}

type review struct {
	Changes  []view.Change
	Risks    []string
	Moves    []arms.Move
	Pools    bool // the report can go on over both phases
	NewPhase int  // the phase that saving starts, or 0
	Outdated bool // someone else has changed the experiment since the form was filled in
}

// Digest ties a confirmation to what was shown, since the form below it can still be edited.
func (r *review) Digest() string {
	// The moves follow from the changes, and their counts grow with every new user.
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, r.Changes, r.Risks, r.NewPhase)))
}

func (s *site) showNew(c echo.Context) error {
	return s.showForm(c, http.StatusOK, nil, form.Blank(), nil)
}

func (s *site) showEdit(c echo.Context) error {
	saved, err := s.Catalog.Latest(c.Request().Context(), c.Param("name"))
	if err != nil {
		return err
	}
	return s.showForm(c, http.StatusOK, saved, form.Of(saved), nil)
}

func (s *site) create(c echo.Context) error {
	values, err := posted(c, longForm)
	if err != nil {
		return err
	}
	f := form.Posted(values)
	if f.Rearranged() {
		return s.showForm(c, http.StatusOK, nil, f, nil)
	}
	next, err := f.Experiment(&arms.Experiment{})
	if err != nil {
		return s.showFault(c, nil, f, err)
	}
	if pending := (review{Risks: form.Risks(nil, next)}); len(pending.Risks) > 0 && values.Get("confirm") != pending.Digest() {
		return s.showForm(c, http.StatusOK, nil, f, &pending)
	}
	_, err = s.Catalog.Create(c.Request().Context(), next, live.Edit{By: arms.ByAdmin})
	if errors.Is(err, live.ErrExists) {
		err = s.sameAsSaved(c, next)
	}
	if err != nil {
		return s.showFault(c, nil, f, err)
	}
	return goTo(c, reportPath(next.Name))
}

// sameAsSaved refuses a name that is taken, unless by this very experiment, as after a double click.
func (s *site) sameAsSaved(c echo.Context, next *arms.Experiment) error {
	saved, err := s.Catalog.Latest(c.Request().Context(), next.Name)
	if next.SetDefaults(); err == nil && len(saved.Changes(next)) > 0 {
		return &arms.FieldError{Field: "name", Problem: live.ErrExists.Error()}
	}
	return err
}

func (s *site) edit(c echo.Context) error {
	saved, values, err := s.changing(c, longForm)
	if values == nil {
		return err
	}
	f := form.Posted(values)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return s.showFault(c, nil, f, &arms.FieldError{Problem: "this experiment has been deleted, but you can create it again as it stands here"})
	case err != nil:
		return s.askAgain(c, values, err)
	case f.Rearranged():
		return s.showForm(c, http.StatusOK, saved, f, nil)
	}
	return s.save(c, saved, f, func(pending *review) bool { return values.Get("confirm") == pending.Digest() })
}

// resplit changes weights or traffic. It asks only about risks and moves: its dialogs have said that a phase will start.
func (s *site) resplit(c echo.Context) error {
	saved, values, err := s.changing(c, shortForm)
	if err != nil {
		return err
	}
	f := form.Of(saved)
	f.Resplit(values)
	return s.save(c, saved, f, func(pending *review) bool { return len(pending.Risks)+len(pending.Moves) == 0 })
}

// save asks first if the edit starts a phase, is risky, or could undo someone else's.
func (s *site) save(c echo.Context, saved *arms.Experiment, f *form.Form, confirmed func(*review) bool) error {
	next, err := f.Experiment(saved)
	if err != nil {
		return s.showFault(c, saved, f, err)
	}
	next.Name = saved.Name
	trial, err := s.Catalog.Try(next)
	if err != nil {
		return s.showFault(c, saved, f, err)
	}
	pending := &review{
		Changes: view.Changes(trial.Changes), Risks: form.Risks(saved, &trial.Experiment), Moves: trial.Moves,
		Pools: saved.PoolsWith(&trial.Experiment), Outdated: f.CatchUp(saved) && len(trial.Changes) > 0,
	}
	if slices.ContainsFunc(trial.Changes, func(change arms.Change) bool { return change.NewPhase }) {
		pending.NewPhase = saved.Phase + 1
	}
	if pending.Outdated || (pending.NewPhase > 0 || len(pending.Risks) > 0) && !confirmed(pending) {
		return s.showForm(c, http.StatusOK, saved, f, pending)
	}
	if _, err := s.Catalog.Put(c.Request().Context(), next, editOf(saved)); lostRace(err) {
		return sendAgain(c)
	} else if err != nil {
		return s.showFault(c, saved, f, err)
	}
	return goTo(c, reportPath(saved.Name))
}

// changing reads a form, and the experiment with what other servers have just changed.
func (s *site) changing(c echo.Context, limit int64) (*arms.Experiment, url.Values, error) {
	values, err := posted(c, limit)
	if err != nil {
		return nil, nil, err
	}
	saved, err := s.Catalog.Latest(c.Request().Context(), c.Param("name"))
	return saved, values, err
}

// showFault gives the form back as it was typed, whatever went wrong.
func (s *site) showFault(c echo.Context, saved *arms.Experiment, f *form.Form, err error) error {
	status, fault := http.StatusUnprocessableEntity, asFault(err)
	if fault == nil {
		fault = new(arms.FieldError)
		status, fault.Problem = s.describe(c, err)
	}
	f.Refuse(fault)
	return s.showForm(c, status, saved, f, nil)
}

func (s *site) showForm(c echo.Context, status int, saved *arms.Experiment, f *form.Form, pending *review) error {
	title := "New experiment"
	if saved != nil {
		title = "Edit " + saved.Name
	}
	return show(c, status, "edit.html", editPage{s.frame(c, title), saved, f, s.Catalog.Providers().Names(), pending})
}
