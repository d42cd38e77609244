package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailgate-ab/tailgate/arms"
)

// packLayout changes with the columns. A phase whose packs have another is read row by row.
var packLayout = func() int64 {
	names, _ := unzip(newRow(true).talliedColumns())
	return hash(strings.Join(names, ","))
}()

// endOfRow is no column's number.
const endOfRow = 0xff

var errDamagedPack = errors.New("its packed rows are damaged")

// packCodec writes a row as the columns in which it differs from the one before. Each is
// its number, its length, which is 0 for null, and its value in Postgres's binary form.
type packCodec struct {
	row      row
	fields   []any // of row
	encoders []pgtype.EncodePlan
	scanners []pgtype.ScanPlan
	value    []byte
}

// packCodecs has one for calls and one for turns.
type packCodecs map[bool]*packCodec

func (codecs packCodecs) of(isTurn bool) *packCodec {
	if codecs[isTurn] == nil {
		codecs[isTurn] = newPackCodec(isTurn)
	}
	return codecs[isTurn]
}

func newPackCodec(isTurn bool) *packCodec {
	c, types := &packCodec{value: make([]byte, 0, 64)}, pgtype.NewMap()
	c.row.isTurn = isTurn
	_, c.fields = unzip(c.row.talliedColumns())
	for _, field := range c.fields {
		oid := typeOf(types, field)
		c.encoders = append(c.encoders, encoderOf(types, oid, field))
		c.scanners = append(c.scanners, types.PlanScan(oid, pgx.BinaryFormatCode, field))
	}
	return c
}

func typeOf(types *pgtype.Map, field any) (oid uint32) {
	switch field.(type) {
	case pgtype.Int64Valuer:
		return pgtype.Int8OID
	case pgtype.Float64Valuer:
		return pgtype.Float8OID
	case pgtype.BoolValuer:
		return pgtype.BoolOID
	case pgtype.TextValuer:
		return pgtype.TextOID
	case pgtype.TimestamptzValuer:
		return pgtype.TimestamptzOID
	case pgtype.EncodePlan:
		return pgtype.JSONBOID
	}
	plain, _ := types.TypeForValue(field)
	return plain.OID
}

// appendRow adds the codec's row to a pack.
func (c *packCodec) appendRow(p *pack) error {
	first := p.data == nil
	if first {
		p.data, p.previous = make([]byte, 0, packBytes+packBytes/16), make([][]byte, len(c.fields))
	}
	for i, field := range c.fields {
		value, err := c.encoders[i].Encode(field, c.value)
		if err != nil {
			return err
		}
		if !first && bytes.Equal(value, p.previous[i]) { // only null is empty
			continue
		}
		p.previous[i] = append(p.previous[i][:0], value...)
		p.data = append(binary.AppendUvarint(append(p.data, byte(i)), uint64(len(value))), value...)
	}
	p.data = append(p.data, endOfRow)
	return nil
}

// scan visits the rows of a pack that pass the filter. The row is reused, with its maps.
func (codecs packCodecs) scan(p *pack, filter *arms.Filter, visit func(*row) error) error {
	c, data := codecs.of(p.isTurn), p.data
	for visited := new(row); len(data) > 0; {
		column := int(data[0])
		if data = data[1:]; column == endOfRow {
			if !filter.Keeps(&c.row.Call) {
				continue
			}
			*visited = c.row // the next row builds on the original
			if err := visit(visited); err != nil {
				return err
			}
			continue
		}
		length, n := binary.Uvarint(data)
		if n <= 0 || column >= len(c.fields) || length > uint64(len(data)-n) {
			return unreadable(errDamagedPack)
		}
		var value []byte
		if data = data[n:]; length > 0 {
			value, data = data[:length], data[length:]
		}
		if err := c.scanners[column].Scan(value, c.fields[column]); err != nil {
			return unreadable(err)
		}
	}
	return nil
}
