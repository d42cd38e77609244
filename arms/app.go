package arms

import (
	"cmp"
	"slices"
)

// App is what one base URL serves. With no experiments, its calls pass through to its provider.
type App struct {
	Name     string
	Provider string
	// Experiments are in the order of creation, in which their changes apply.
	Experiments []*Experiment
}

// Choice is the arm that one experiment gives a call.
type Choice struct {
	Experiment *Experiment
	Arm        *Arm
	// Flags are those that hold of the call in this experiment alone.
	Flags Flags
}

// Apps returns what each name serves as a base URL. The name of an experiment
// on another app serves it alone, so that joining an app breaks no old address.
func Apps(experiments []*Experiment) map[string]*App {
	apps := map[string]*App{}
	for _, e := range slices.SortedFunc(slices.Values(experiments), byCreation) {
		app := cmp.Or(apps[e.AppName()], &App{Name: e.AppName(), Provider: e.Provider})
		app.Experiments, apps[app.Name] = append(app.Experiments, e), app
	}
	for _, e := range experiments {
		if apps[e.Name] == nil {
			apps[e.Name] = e.Alone()
		}
	}
	return apps
}

// Alone returns the app that serves only this experiment, under its name.
func (e *Experiment) Alone() *App {
	return &App{Name: e.Name, Provider: e.Provider, Experiments: []*Experiment{e}}
}

// IsAlone reports whether the app is only the base URL of one experiment.
func (a *App) IsAlone() bool { return len(a.Experiments) == 1 && a.Experiments[0].Name == a.Name }

func byCreation(a, b *Experiment) int {
	return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Name, b.Name))
}

// CheckBeside returns, as a *FieldError, why the experiment cannot exist beside
// the others. They may include an earlier version of it.
func (e *Experiment) CheckBeside(others []*Experiment) error {
	app, count := e.AppName(), 1
	for _, other := range others {
		switch {
		case other.Name == e.Name:
		case other.AppName() != app && other.Name == app:
			return fieldError("app", "%q is an experiment of the app %q, so it cannot also be an app", app, other.AppName())
		case other.AppName() != app && other.AppName() == e.Name:
			return fieldError("name", "%q is the app of the experiment %q, so it cannot also be an experiment of the app %q", e.Name, other.Name, app)
		case other.AppName() != app:
		case other.Provider != e.Provider:
			return fieldError("provider", "must be %q, as in %q: the experiments of the app %q name one provider. To try another, set it on an arm", other.Provider, other.Name, app)
		default:
			if count++; count > MaxPerApp {
				return fieldError("app", "%q has reached the limit of %d experiments: delete one that has ended", app, MaxPerApp)
			}
			if err := e.checkClash(other); err != nil {
				return err
			}
		}
	}
	return nil
}

// CopiesBesideUsers names the arms whose copies go to the provider that serves a shadow's users.
func (e *Experiment) CopiesBesideUsers() (names []string) {
	for i := 1; i < len(e.Arms) && e.Shadow; i++ {
		if e.ProviderOf(&e.Arms[i]) == e.ProviderOf(e.Control()) {
			names = append(names, e.Arms[i].Name)
		}
	}
	return names
}
