package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/tailgate-ab/tailgate/internal/budget"
)

const (
	// maxScans bounds the reports that fold raw calls at once, which leaves a connection for the others.
	maxScans = 2
	// pageRows is how many rows one statement reads or writes.
	pageRows = 10_000
)

// ErrNotFound means that the experiment does not exist, or no longer does.
var ErrNotFound = errors.New("there is no such experiment")

var errBadRecord = errors.New("a record cannot be stored")

// Refusal is an error to show to the user: the request cannot be met as it stands.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Postgres's error codes. A class is the start of its codes.
const (
	badDataClass     = "22"
	duplicateTable   = "42P07"
	lockNotAvailable = "55P03"
	readOnly         = "25006"
)

// IsPermanent reports whether the data is at fault, so that retrying won't help.
func IsPermanent(err error) bool {
	return errors.Is(err, errBadRecord) || strings.HasPrefix(sqlState(err), badDataClass)
}

// sqlState returns the code of an error from Postgres, and "" for any other.
func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// Store is a connection to the database. It is safe for concurrent use.
type Store struct {
	// Memory, if it is set before any use, bounds what folding calls for reports takes.
	Memory *budget.Budget

	// Each kind of work has its own connections, so that none can starve another.
	control *pgxpool.Pool // experiments
	live    *pgxpool.Pool // writes
	reports *pgxpool.Pool
	bulk    *pgxpool.Pool // imports, exports and other work that may take minutes

	scans, savingUnmatched *semaphore.Weighted
	cache                  *tallyCache

	config    *pgx.ConnConfig
	migrated  atomic.Bool
	untried   context.Context // ends with the first attempt to migrate
	markTried context.CancelFunc
}

// New returns a store without connecting. It is unavailable until Migrate has
// succeeded. No error repeats the URL's password.
func New(ctx context.Context, url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s := &Store{config: config.ConnConfig, scans: semaphore.NewWeighted(maxScans), savingUnmatched: semaphore.NewWeighted(1), cache: newTallyCache(defaultLimits)}
	s.untried, s.markTried = context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	config.BeforeConnect, config.AfterRelease = s.awaitSchema, takesWrites
	for _, pool := range s.pools() {
		if *pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config.Copy()); err != nil {
			s.Close()
			return nil, fmt.Errorf("open the database: %w", err)
		}
	}
	return s, nil
}

// Open is New and Migrate.
func Open(ctx context.Context, url string) (*Store, error) {
	s, err := New(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := s.Migrate(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) pools() []**pgxpool.Pool {
	return []**pgxpool.Pool{&s.control, &s.live, &s.reports, &s.bulk}
}

// Close closes the connections. It waits for them only briefly, since pgx would
// give a Postgres that hangs 15 seconds for each pool.
func (s *Store) Close() {
	s.markTried()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for _, pool := range s.pools() {
			if *pool != nil {
				(*pool).Close()
			}
		}
	}()
	select {
	case <-closed:
	case <-time.After(closeWait):
	}
}

// querier is a pool or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// byIndex has rows found by index, on Citus workers too, whatever stale statistics
// say of a growing table. Compiling such queries takes longer than it saves.
const byIndex = `SET LOCAL citus.propagate_set_commands = 'local'; SET LOCAL enable_seqscan = off; SET LOCAL jit = off`

// writing begins a transaction that reads what others committed while it waited
// for a lock, and whose own locks a frozen or vanished server cannot keep.
var writing = pgx.TxOptions{
	BeginQuery: `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '2min'; ` + byIndex,
}

// snapshot runs read on the database as it stands at one moment.
func snapshot(ctx context.Context, pool *pgxpool.Pool, read func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ` + byIndex}, read)
}

// collect returns the first column of each row of a query.
func collect[T any](ctx context.Context, db querier, query string, args ...any) ([]T, error) {
	rows, _ := db.Query(ctx, query, args...) // the rows carry the error
	return pgx.CollectRows(rows, pgx.RowTo[T])
}

// hash stands for an id or a name where only equality matters. It is stored, so it never changes.
func hash(text string) int64 { return int64(xxhash.Sum64String(text)) }

// failed says what was being done, unless the error is nil or already speaks to the user.
func failed(doing string, err error) error {
	if _, refused := errors.AsType[*Refusal](err); err == nil || refused {
		return err
	}
	return fmt.Errorf("%s: %w", doing, err)
}
