package config

import (
	"bytes"
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tailgate-ab/tailgate/arms"
)

type visitPair func(key, path string, value *yaml.Node) error

// pairs visits a mapping's own keys in order, then those that "<<" merges in.
func (d *decoder) pairs(node *yaml.Node, path string, visit visitPair) error {
	seen := map[string]bool{}
	for pending := []*yaml.Node{node}; len(pending) > 0; pending = pending[1:] {
		mapping, err := d.resolve(pending[0], path)
		if err != nil {
			return err
		}
		if mapping.Kind != yaml.MappingNode {
			return d.places.fault(path, `must be keys with values, like "name: value"`)
		}
		own := map[string]bool{}
		for i := 0; i < len(mapping.Content); i += 2 {
			key, value := mapping.Content[i], mapping.Content[i+1]
			keyPath := strings.TrimPrefix(path+"."+key.Value, ".")
			switch {
			case own[key.Value]:
				return d.places.faultAt(key.Line, keyPath+": the key is given twice")
			case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
				pending = append(pending, value.Content...)
			case key.ShortTag() == "!!merge":
				pending = append(pending, value)
			case !seen[key.Value]:
				d.places.lines[keyPath] = key.Line
				if err := visit(key.Value, keyPath, value); err != nil {
					return err
				}
			}
			own[key.Value], seen[key.Value] = true, true
		}
	}
	return nil
}

// json turns a free value into JSON. Keys keep their order, since a model fills
// in a response schema in the order it was written.
func (d *decoder) json(node *yaml.Node, path string, depth int) (json.RawMessage, error) {
	node, err := d.resolve(node, path)
	if err != nil {
		return nil, err
	}
	if depth > arms.MaxNesting {
		return nil, d.places.faultAt(node.Line, "values are nested more deeply than the limit of 128 levels")
	}
	var members [][]byte
	add := func(prefix []byte, path string, value *yaml.Node) error {
		raw, err := d.json(value, path, depth+1)
		members = append(members, append(prefix, raw...))
		return err
	}
	brackets := "[]"
	switch node.Kind {
	case yaml.MappingNode:
		brackets = "{}"
		err = d.pairs(node, path, func(key, path string, value *yaml.Node) error {
			name, _ := json.Marshal(key)
			return add(append(name, ':'), path, value)
		})
	case yaml.SequenceNode:
		for i := 0; i < len(node.Content) && err == nil; i++ {
			err = add(nil, path, node.Content[i])
		}
	default:
		return d.jsonScalar(node, path)
	}
	raw := brackets[:1] + string(bytes.Join(members, []byte(","))) + brackets[1:]
	if err == nil && len(raw) > arms.MaxTextBytes {
		err = d.places.fault(path, "is larger than the limit of %d MiB", arms.MaxTextBytes>>20)
	}
	return json.RawMessage(raw), err
}

func (d *decoder) jsonScalar(node *yaml.Node, path string) (json.RawMessage, error) {
	if tag := node.ShortTag(); tag == "!!str" || tag == "!!timestamp" {
		return json.Marshal(node.Value)
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, d.places.fault(path, "%q cannot be read", node.Value)
	}
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, d.places.fault(path, "%q has no form in JSON", node.Value)
	}
	return raw, nil
}
