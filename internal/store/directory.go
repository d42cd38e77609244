package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/arms"
)

// Directory is all that a server needs to take calls.
type Directory struct {
	Revision      string
	Experiments   map[string]*arms.Experiment
	Phases        map[int64][]arms.Phase // by experiment
	Apps          map[string]string      // the provider of every app that has had one
	EndedSessions map[string]time.Time
	LinkKey       [32]byte
}

// Revision returns a text that changes whenever the Directory does.
func (s *Store) Revision(ctx context.Context) (string, error) {
	revision, err := readRevision(ctx, s.control)
	return revision, failed("check for changed experiments", err)
}

func readRevision(ctx context.Context, db querier) (revision string, err error) {
	const query = `SELECT concat_ws(' ', (SELECT sum(revision) FROM experiments), (SELECT count(*) FROM deleted_experiments),
		(SELECT sum(hashtext(id)) FROM ended_sessions), (SELECT md5(key) FROM link_key))`
	err = db.QueryRow(ctx, query).Scan(&revision)
	return revision, err
}

// Directory reads the directory as it stands at one moment.
func (s *Store) Directory(ctx context.Context) (*Directory, error) {
	d := Directory{Experiments: map[string]*arms.Experiment{}}
	err := snapshot(ctx, s.control, func(tx pgx.Tx) (err error) {
		if d.Revision, err = readRevision(ctx, tx); err != nil {
			return err
		}
		experiments, err := readExperiments(ctx, tx, ``)
		if err != nil {
			return err
		}
		for _, experiment := range experiments {
			d.Experiments[experiment.Name] = experiment
		}
		if d.Phases, err = readPhases(ctx, tx, ``); err != nil {
			return err
		}
		var key []byte
		const query = `SELECT (SELECT coalesce(json_object_agg(name, provider), '{}') FROM apps),
			(SELECT coalesce(json_object_agg(id, expires_at), '{}') FROM ended_sessions), key FROM link_key`
		err = tx.QueryRow(ctx, query).Scan(&d.Apps, &d.EndedSessions, &key)
		copy(d.LinkKey[:], key)
		return err
	})
	return &d, failed("read the experiments", err)
}

// EndSession has every server refuse a sign-in until it would have expired.
func (s *Store) EndSession(ctx context.Context, id string, expires time.Time) error {
	const query = `
		WITH expired AS (DELETE FROM ended_sessions WHERE expires_at < now() - interval '1 day')
		INSERT INTO ended_sessions VALUES ($1, $2) ON CONFLICT DO NOTHING`
	_, err := s.control.Exec(ctx, query, id, expires)
	return failed("end a session", err)
}
