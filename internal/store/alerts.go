package store

import "context"

// ClaimAlert reports whether the caller is the first, of all servers, to raise
// the alert with that key in that phase.
func (s *Store) ClaimAlert(ctx context.Context, id int64, phase int, key string) (bool, error) {
	const query = `INSERT INTO alerts (experiment_id, phase, key) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`
	result, err := s.live.Exec(ctx, query, id, phase, key)
	return result.RowsAffected() == 1, failed("claim an alert", err)
}

// ReleaseAlert gives up a claim, so that the alert can be raised again.
func (s *Store) ReleaseAlert(ctx context.Context, id int64, phase int, key string) error {
	_, err := s.live.Exec(ctx, `DELETE FROM alerts WHERE experiment_id = $1 AND phase = $2 AND key = $3`, id, phase, key)
	return failed("release an alert", err)
}
