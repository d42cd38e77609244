package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
)

const lengthColumn = "GeneratedTokens"

// ReadLengths reads output lengths from a CSV file in the form of Azure's LLM inference traces.
func ReadLengths(path string) ([]float64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(rows) < 2 || !slices.Contains(rows[0], lengthColumn) {
		return nil, fmt.Errorf("%s has no rows under a %s column", path, lengthColumn)
	}
	column, lengths := slices.Index(rows[0], lengthColumn), make([]float64, len(rows)-1)
	for i, row := range rows[1:] {
		if lengths[i], err = strconv.ParseFloat(row[column], 64); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+2, err)
		}
	}
	return lengths, nil
}
