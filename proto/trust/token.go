package trust

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	nodePrefix   = "gridiron1"
	serverPrefix = "gridiron-server1"
)

// SecretSize is the length of a token's secret.
const SecretSize = 22

// Token lets a host join. It has the servers' addresses, a way to verify them, and the secret to show them.
type Token struct {
	Addresses []string
	// Authority is the fingerprint of the cluster's certificate authority.
	Authority []byte
	Secret    []byte
	// Server is set if the host is to be a server, and not a node.
	Server bool
}

// String spells the token as one word.
func (t Token) String() string {
	prefix := nodePrefix
	if t.Server {
		prefix = serverPrefix
	}
	return strings.Join(slices.Concat([]string{prefix}, t.Addresses, []string{base64.RawURLEncoding.EncodeToString(slices.Concat(t.Authority, t.Secret))}), ",")
}

// ParseToken reads what String wrote, with any white space around it.
func ParseToken(text string) (Token, error) {
	text = strings.Trim(text, " \t\r\n\uFEFF")
	fields := strings.Split(text, ",")
	// White space inside a token means that it was wrapped or copied together with other text.
	whole := !strings.ContainsFunc(text, unicode.IsSpace)
	if last := len(fields) - 1; whole && last >= 2 && (fields[0] == nodePrefix || fields[0] == serverPrefix) {
		if raw, err := base64.RawURLEncoding.DecodeString(fields[last]); err == nil && len(raw) == sha256.Size+SecretSize {
			return Token{fields[1:last], raw[:sha256.Size], raw[sha256.Size:], fields[0] == serverPrefix}, nil
		}
	}
	return Token{}, errors.New("that is not a whole join token; `gridiron token` on the head prints one")
}

// TokenID names a token. It is not a secret, since no host can join with it.
type TokenID string

const tokenIDBytes = 6

func (t Token) ID() TokenID {
	digest := sha256.Sum256(t.Secret)
	return IDOfDigest(digest[:])
}

// IDOfDigest gives the id of the token whose secret has this SHA-256.
func IDOfDigest(digest []byte) TokenID { return TokenID(hex.EncodeToString(digest[:tokenIDBytes])) }

// ParseTokenID reads an id. Its error does not quote the text, which may be a secret token.
func ParseTokenID(text string) (TokenID, error) {
	raw, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(raw) != tokenIDBytes {
		return "", fmt.Errorf("a token's id has %d hexadecimal digits, as `gridiron token --list` shows; write - to give the token itself on standard input", 2*tokenIDBytes)
	}
	return IDOfDigest(raw), nil
}
