package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

func copyRows(ctx context.Context, tx pgx.Tx, table string, rows []*row) error {
	current := *rows[0]
	return copyInto(ctx, tx, table, current.ownColumns(), len(rows), func(i int) { current = *rows[i] })
}

// copyInto inserts rows with a binary COPY; load puts one of them in the columns' fields. It uses pgx's
// encoders, but not its CopyFrom, which looks one up for every value and so takes a quarter more CPU.
func copyInto(ctx context.Context, tx pgx.Tx, table string, from []column, rows int, load func(int)) error {
	if rows == 0 {
		return nil
	}
	names, fields := unzip(from)
	source, columns := &copySource{rows: rows, load: load, fields: fields}, strings.Join(names, ", ")
	described, err := tx.Prepare(ctx, "", `SELECT `+columns+` FROM `+table)
	if err != nil {
		return err
	}
	for i, column := range described.Fields {
		source.encoders = append(source.encoders, encoderOf(tx.Conn().TypeMap(), column.DataTypeOID, source.fields[i]))
	}
	source.buffer.WriteString("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00") // no flags, no extension
	_, err = tx.Conn().PgConn().CopyFrom(ctx, source, `COPY `+table+` (`+columns+`) FROM STDIN (FORMAT binary)`)
	return err
}

func encoderOf(types *pgtype.Map, oid uint32, field any) pgtype.EncodePlan {
	if own, ok := field.(pgtype.EncodePlan); ok {
		return own
	}
	return types.PlanEncode(oid, pgx.BinaryFormatCode, field)
}

// copySource encodes rows as they are read, so that Postgres can work on the first ones meanwhile.
type copySource struct {
	rows, next int
	load       func(int)
	fields     []any
	encoders   []pgtype.EncodePlan
	buffer     bytes.Buffer
}

func (s *copySource) Read(p []byte) (int, error) {
	for ; s.next < s.rows && s.buffer.Len() < len(p); s.next++ {
		s.load(s.next)
		line := binary.BigEndian.AppendUint16(s.buffer.AvailableBuffer(), uint16(len(s.fields)))
		for i, field := range s.fields {
			line = append(line, 0xff, 0xff, 0xff, 0xff) // the length of a null
			longer, err := s.encoders[i].Encode(field, line)
			if err != nil {
				return 0, err
			}
			if longer != nil {
				binary.BigEndian.PutUint32(longer[len(line)-4:], uint32(len(longer)-len(line)))
				line = longer
			}
		}
		s.buffer.Write(line)
	}
	return s.buffer.Read(p)
}
