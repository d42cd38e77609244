package store

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tailgate-ab/tailgate/migrations"
)

const (
	poolSize       = 4
	connectTimeout = 10 * time.Second
	closeWait      = 500 * time.Millisecond
)

var errNotMigrated = errors.New("not connected to Postgres yet")

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	// The parser's errors quote the URL. And a password with a bare @ or / may parse,
	// leaving its end in the host or database, which a failure to connect would name.
	if err != nil || strings.Contains(config.ConnConfig.Database, "@") ||
		strings.Contains(config.ConnConfig.Host, "@") && !strings.HasPrefix(config.ConnConfig.Host, "/") {
		return nil, errors.New("the database URL is not valid: write postgres://USER:PASSWORD@HOST:PORT/DATABASE " +
			"with special characters percent-encoded, and check its options and the files they name")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = poolSize
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	// Every query is planned afresh: a plan kept from when a table was empty would
	// scan it. With no named statements, a pooler may also share the connections.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	return config, nil
}

// Migrate connects, and brings the schema up to date.
func (s *Store) Migrate(ctx context.Context) error {
	defer s.markTried()
	conn, err := pgx.ConnectConfig(ctx, s.config)
	if err == nil {
		defer conn.Close(ctx)
		err = migrations.Up(ctx, conn)
	}
	switch {
	case err == nil:
		s.migrated.Store(true)
	case sqlState(err) == duplicateTable:
		err = errors.Join(err, errors.New("another program's table has that name: give Tailgate a database of its own, or a schema with search_path=NAME in the URL"))
	case strings.Contains(err.Error(), "unsupported startup parameter"): // PgBouncer has no code of its own for this
		return &Refusal{err.Error() + ": a pooler does not pass it on, so take it out of the URL and set it with ALTER ROLE ... SET"}
	}
	return failed("open the database", err)
}

// awaitSchema keeps queries from a schema that may be old. At the start, it waits for the first attempt.
func (s *Store) awaitSchema(ctx context.Context, _ *pgx.ConnConfig) error {
	select {
	case <-s.untried.Done():
	case <-ctx.Done():
	}
	if !s.migrated.Load() {
		return errNotMigrated
	}
	return nil
}

// takesWrites keeps a read-only connection out of the pools, so that the next
// finds a new primary, or a database that takes writes again.
func takesWrites(conn *pgx.Conn) bool {
	return conn.PgConn().ParameterStatus("default_transaction_read_only") != "on" && conn.PgConn().ParameterStatus("in_hot_standby") != "on"
}

// IsReadOnly reports whether the database refused a write because it takes none.
func IsReadOnly(err error) bool { return sqlState(err) == readOnly }

// IsUnavailable reports whether the database is down, hung, read-only or out of
// resources, as opposed to refusing the request or the login.
func IsUnavailable(err error) bool {
	if state := sqlState(err); state != "" {
		// The classes are connection, transaction state, rollback, resources, operator intervention and system.
		return slices.Contains([]string{"08", "25", "40", "53", "57", "58"}, state[:min(2, len(state))]) || state == lockNotAvailable
	}
	_, network := errors.AsType[net.Error](err) // as an expired deadline is
	return network || slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, pgconn.ErrConnClosed, errNotMigrated}, func(cause error) bool {
		return errors.Is(err, cause)
	})
}
