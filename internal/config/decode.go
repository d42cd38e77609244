package config

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tailgate-ab/tailgate/arms"
)

const (
	maxFileBytes = 16 << 20
	// maxValues bounds what aliases can multiply a small file into.
	maxValues = 1_000_000
)

// decoder fills Go values from YAML by their JSON names, so that the file and
// the API share one set of keys, and notes the line of each.
type decoder struct {
	places   *places
	readFile func(string) ([]byte, error)
	values   int
}

func decode(data []byte, into *Config, where *places, readFile func(string) ([]byte, error)) error {
	if len(data) > maxFileBytes {
		return where.faultAt(1, fmt.Sprintf("the file is larger than the limit of %d MiB", maxFileBytes>>20))
	}
	var document, second yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(data))
	if err := documents.Decode(&document); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return syntaxFault(where, err)
	}
	if err := documents.Decode(&second); err == nil && second.Content[0].ShortTag() != "!!null" {
		return where.faultAt(second.Line, "a second YAML document starts here: put everything in one")
	} else if err != nil && !errors.Is(err, io.EOF) {
		return syntaxFault(where, err)
	}
	where.lines = map[string]int{"": document.Content[0].Line}
	d := decoder{places: where, readFile: readFile}
	return d.value(document.Content[0], reflect.ValueOf(into).Elem(), "")
}

func syntaxFault(where *places, err error) error {
	if fault, ok := errors.AsType[*yaml.LoadError](err); ok {
		return where.faultAt(max(fault.Mark.Line, 1), "not valid YAML: "+fault.Message)
	}
	return where.faultAt(1, "not valid YAML: "+err.Error())
}

func (d *decoder) value(node *yaml.Node, into reflect.Value, path string) error {
	node, err := d.resolve(node, path)
	if err != nil {
		return err
	}
	target := into.Addr().Interface()
	if raw, ok := target.(*json.RawMessage); ok {
		*raw, err = d.json(node, path, 1)
		return err
	}
	if node.ShortTag() == "!!null" {
		return nil
	}
	if text, ok := target.(*arms.Text); ok && node.Kind == yaml.MappingNode {
		return d.textFile(node, text, path)
	}
	if parser, ok := target.(encoding.TextUnmarshaler); ok && node.Kind == yaml.ScalarNode {
		if err := parser.UnmarshalText([]byte(node.Value)); err != nil {
			return d.places.fault(path, "%v", err)
		}
		return nil
	} else if ok {
		return d.places.fault(path, "must be a single value")
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.value(node, into.Elem(), path)
	case reflect.Struct:
		return d.fields(node, into, path)
	case reflect.Map:
		return d.entries(node, into, path)
	case reflect.Slice:
		return d.items(node, into, path)
	default:
		return d.scalar(node, into, path)
	}
}

func (d *decoder) resolve(node *yaml.Node, path string) (*yaml.Node, error) {
	if d.values++; d.values > maxValues {
		return nil, d.places.fault(path, "the file holds more than the limit of %d values", maxValues)
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias, nil
	}
	return node, nil
}

func (d *decoder) scalar(node *yaml.Node, into reflect.Value, path string) error {
	want := map[reflect.Kind]string{reflect.String: "text", reflect.Bool: "true or false", reflect.Float64: "a number", reflect.Int: "a whole number"}[into.Kind()]
	switch {
	case node.Kind != yaml.ScalarNode:
		return d.places.fault(path, "must be %s", want)
	case into.Kind() == reflect.String:
		into.SetString(node.Value)
	case node.Decode(into.Addr().Interface()) != nil:
		return d.places.fault(path, "must be %s, not %q", want, node.Value)
	}
	return nil
}

func (d *decoder) fields(node *yaml.Node, into reflect.Value, path string) error {
	var keys []string
	byKey := map[string]reflect.Value{}
	for field, value := range into.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			keys, byKey[key] = append(keys, key), value
		}
	}
	written := map[string]bool{}
	err := d.pairs(node, path, func(key, path string, value *yaml.Node) error {
		field, ok := byKey[key]
		if !ok {
			return d.places.fault(path, "unknown key: the keys here are %s", strings.Join(keys, ", "))
		}
		written[key] = value.ShortTag() != "!!null"
		return d.value(value, field, path)
	})
	if experiment, ok := into.Addr().Interface().(*arms.Experiment); ok && err == nil {
		return d.places.locate(path+".", experiment.CheckZeros(func(key string) bool { return written[key] }))
	}
	return err
}

func (d *decoder) entries(node *yaml.Node, into reflect.Value, path string) error {
	into.Set(reflect.MakeMap(into.Type()))
	return d.pairs(node, path, func(key, path string, value *yaml.Node) error {
		entry := reflect.New(into.Type().Elem()).Elem()
		err := d.value(value, entry, path)
		into.SetMapIndex(reflect.ValueOf(key), entry)
		return err
	})
}

func (d *decoder) items(node *yaml.Node, into reflect.Value, path string) error {
	if node.Kind != yaml.SequenceNode {
		return d.places.fault(path, `must be a list, with "- " before each item`)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		d.places.lines[itemPath] = item.Line
		if err := d.value(item, into.Index(i), itemPath); err != nil {
			return err
		}
	}
	return nil
}

// textFile reads a prompt written as {file: path}.
func (d *decoder) textFile(node *yaml.Node, into *arms.Text, path string) error {
	var reference struct {
		File string `json:"file"`
	}
	if err := d.fields(node, reflect.ValueOf(&reference).Elem(), path); err != nil {
		return err
	}
	if reference.File == "" {
		return d.places.fault(path, "must be text, or {file: path}")
	}
	data, err := d.readFile(reference.File)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return d.places.fault(path+".file", "%v", err)
	}
	// A checkout on Windows must give the same prompt as any other.
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	if strings.Contains(path, ".system_replace.") || strings.HasSuffix(path, ".match.prompt") {
		// Editors end a file with a line break, which is no part of the passage.
		text = strings.TrimSuffix(text, "\n")
	}
	*into = arms.Text(text)
	return nil
}
