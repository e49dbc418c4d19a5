package pudica

import "google.golang.org/protobuf/encoding/protowire"

// message is an encoded protocol buffer.
type message []byte

func (m message) withBytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) withNumber(field protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

// each gives visit the encoded value of each such field, up to any malformed one.
func (m message) each(field protowire.Number, wanted protowire.Type, visit func([]byte)) {
	for len(m) > 0 {
		number, kind, size := protowire.ConsumeField(m)
		if size < 0 {
			break
		}
		if number == field && kind == wanted {
			_, _, tagSize := protowire.ConsumeTag(m)
			visit(m[tagSize:])
		}
		m = m[size:]
	}
}

// all returns each value of a string, bytes or message field.
func (m message) all(field protowire.Number) (values [][]byte) {
	m.each(field, protowire.BytesType, func(encoded []byte) {
		value, _ := protowire.ConsumeBytes(encoded)
		values = append(values, value)
	})
	return values
}

func (m message) number(field protowire.Number) (value uint64) {
	m.each(field, protowire.VarintType, func(encoded []byte) { value, _ = protowire.ConsumeVarint(encoded) })
	return value
}

func (m message) get(field protowire.Number) []byte {
	values := m.all(field)
	if len(values) == 0 {
		return nil
	}
	return values[len(values)-1]
}

// codec hands messages to gRPC as they are.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(value any) ([]byte, error) { return *value.(*message), nil }

func (codec) Unmarshal(data []byte, value any) error {
	*value.(*message) = append(message(nil), data...)
	return nil
}
