package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/live"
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
	NewPhase int  // the phase that saving starts, or 0
	Outdated bool // someone else has changed the experiment since the form was filled in
}

func (s *site) showNew(c echo.Context) error { return s.showForm(c, nil, form.Blank(), nil) }

func (s *site) showEdit(c echo.Context) error {
	saved, err := s.latest(c)
	if err != nil {
		return err
	}
	return s.showForm(c, saved, form.Of(saved), nil)
}

func (s *site) create(c echo.Context) error {
	values, err := posted(c, longForm)
	if err != nil {
		return err
	}
	f := form.Posted(values)
	if f.Rearranged() {
		return s.showForm(c, nil, f, nil)
	}
	experiment, err := f.Experiment(&arms.Experiment{})
	if err == nil {
		_, err = s.Catalog.Create(c.Request().Context(), experiment, live.Edit{By: arms.ByAdmin})
	}
	if errors.Is(err, live.ErrExists) {
		err = &arms.FieldError{Field: "name", Problem: err.Error()}
	}
	if err != nil {
		return s.showFault(c, nil, f, err)
	}
	return goTo(c, reportPath(experiment.Name))
}

func (s *site) edit(c echo.Context) error {
	saved, values, err := s.changing(c, longForm)
	if err != nil {
		return err
	}
	f := form.Posted(values)
	if f.Rearranged() {
		return s.showForm(c, saved, f, nil)
	}
	return s.save(c, saved, f, values.Has("confirm"))
}

// reweigh needs no confirmation: its dialog has said that a phase will start.
func (s *site) reweigh(c echo.Context) error {
	saved, values, err := s.changing(c, shortForm)
	if err != nil {
		return err
	}
	f := form.Of(saved)
	f.Reweigh(values)
	return s.save(c, saved, f, true)
}

// save asks first if the edit starts a phase or could undo someone else's.
func (s *site) save(c echo.Context, saved *arms.Experiment, f *form.Form, confirmed bool) error {
	next, err := f.Experiment(saved)
	if err != nil {
		return s.showFault(c, saved, f, err)
	}
	next.Name = saved.Name
	trial, err := s.Catalog.Try(next)
	if err != nil {
		return s.showFault(c, saved, f, err)
	}
	pending := review{Changes: view.Changes(trial.Changes), Outdated: f.CatchUp(saved) && len(trial.Changes) > 0}
	if slices.ContainsFunc(trial.Changes, func(change arms.Change) bool { return change.NewPhase }) {
		pending.NewPhase = saved.Phase + 1
	}
	if pending.Outdated || pending.NewPhase > 0 && !confirmed {
		return s.showForm(c, saved, f, &pending)
	}
	if _, err := s.Catalog.Put(c.Request().Context(), next, live.Edit{By: arms.ByAdmin, Version: saved.Version}); err != nil {
		return s.showFault(c, saved, f, err)
	}
	return goTo(c, reportPath(saved.Name))
}

func (s *site) setState(c echo.Context) error {
	values, err := posted(c, shortForm)
	if err != nil {
		return err
	}
	state := arms.State(values.Get("state"))
	if state == "" {
		return &arms.FieldError{Field: "state", Problem: "is missing"}
	}
	saved, err := s.Catalog.SetState(c.Request().Context(), c.Param("name"), state, values.Get("winner"), live.Edit{By: arms.ByAdmin})
	if err != nil {
		return err
	}
	return goTo(c, reportPath(saved.Name))
}

func (s *site) delete(c echo.Context) error {
	saved, values, err := s.changing(c, shortForm)
	if err != nil {
		return err
	}
	if values.Get("name") != saved.Name {
		return echo.NewHTTPError(http.StatusBadRequest, fmt.Sprintf("nothing was deleted: type %s to confirm", saved.Name))
	}
	if err := s.Catalog.Delete(c.Request().Context(), saved.Name, live.Edit{By: arms.ByAdmin}); err != nil {
		return err
	}
	return goTo(c, "/")
}

func (s *site) changing(c echo.Context, limit int64) (*arms.Experiment, url.Values, error) {
	values, err := posted(c, limit)
	if err != nil {
		return nil, nil, err
	}
	saved, err := s.latest(c)
	return saved, values, err
}

// latest returns the experiment with what other servers have just changed.
func (s *site) latest(c echo.Context) (*arms.Experiment, error) {
	if err := s.Catalog.Refresh(c.Request().Context()); err != nil {
		return nil, err
	}
	return s.Catalog.Find(c.Request().Context(), c.Param("name"))
}

// showFault gives the form back as it was typed, with what is wrong in it.
func (s *site) showFault(c echo.Context, saved *arms.Experiment, f *form.Form, err error) error {
	if f.Fault = asFault(err); f.Fault == nil {
		return err
	}
	return s.showForm(c, saved, f, nil)
}

func (s *site) showForm(c echo.Context, saved *arms.Experiment, f *form.Form, pending *review) error {
	title, status := "New experiment", http.StatusOK
	if saved != nil {
		title = "Edit " + saved.Name
	}
	if f.Fault != nil {
		status = http.StatusUnprocessableEntity
	}
	return show(c, status, "edit.html", editPage{s.frame(c, title), saved, f, s.Catalog.Providers().Names(), pending})
}
