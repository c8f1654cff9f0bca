package x11

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net"
	"os"
	"path/filepath"
	"strconv"
)

// cookieProtocol is the one way to authenticate that can be forwarded.
const cookieProtocol = "MIT-MAGIC-COOKIE-1"

// The kinds of address in an authority file.
const (
	familyInternet  = 0
	familyInternet6 = 6
	familyLocal     = 256
	familyWild      = 65535
)

// entry is one record of an authority file, such as ~/.Xauthority. It is stored as the family, and then each
// other field after its length. All those numbers have two bytes, and are big-endian.
type entry struct {
	family                          uint16
	address, number, protocol, data []byte
}

func (e *entry) fields() []*[]byte { return []*[]byte{&e.address, &e.number, &e.protocol, &e.data} }

func (e *entry) encode() []byte {
	encoded := binary.BigEndian.AppendUint16(nil, e.family)
	for _, field := range e.fields() {
		encoded = append(binary.BigEndian.AppendUint16(encoded, uint16(len(*field))), *field...)
	}
	return encoded
}

// cutEntry gives nil at the end of the file, and where the file is cut short.
func cutEntry(file []byte) (_ *entry, rest []byte) {
	if len(file) < 2 {
		return nil, nil
	}
	e, rest := &entry{family: binary.BigEndian.Uint16(file)}, file[2:]
	for _, field := range e.fields() {
		if len(rest) < 2 || len(rest) < 2+int(binary.BigEndian.Uint16(rest)) {
			return nil, nil
		}
		end := 2 + int(binary.BigEndian.Uint16(rest))
		*field, rest = rest[2:end], rest[end:]
	}
	return e, rest
}

// entryFor is the entry that X clients look for, without its cookie. They know a server on their own host by the host's name.
func entryFor(server net.Addr, number uint16) *entry {
	host, _ := os.Hostname() // Linux always has one
	e := &entry{family: familyLocal, address: []byte(host), number: []byte(strconv.Itoa(int(number))), protocol: []byte(cookieProtocol)}
	switch tcp, _ := server.(*net.TCPAddr); {
	case tcp == nil || tcp.IP.IsLoopback():
	case tcp.IP.To4() != nil:
		e.family, e.address = familyInternet, tcp.IP.To4()
	default:
		e.family, e.address = familyInternet6, tcp.IP
	}
	return e
}

// findCookie looks in the user's authority file. It gives nil if there is none, as for a server that goes by its clients' user ids.
func findCookie(wanted *entry) []byte {
	file, _ := os.ReadFile(cmp.Or(os.Getenv("XAUTHORITY"), filepath.Join(os.Getenv("HOME"), ".Xauthority")))
	for e, rest := cutEntry(file); e != nil; e, rest = cutEntry(rest) {
		sameHost := e.family == familyWild || e.family == wanted.family && bytes.Equal(e.address, wanted.address)
		if sameHost && (len(e.number) == 0 || bytes.Equal(e.number, wanted.number)) && bytes.Equal(e.protocol, wanted.protocol) {
			return e.data
		}
	}
	return nil
}
