package trust

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
)

const tokenPrefix = "gridiron1"

// SecretSize is the length of a token's secret.
const SecretSize = 22

// Token lets a host join: it says where the server is, how to know it, and what to tell it.
type Token struct {
	Address string
	// Authority is the fingerprint of the cluster's certificate authority.
	Authority []byte
	Secret    []byte
}

// String spells the token as one word.
func (t Token) String() string {
	return tokenPrefix + "," + t.Address + "," + base64.RawURLEncoding.EncodeToString(slices.Concat(t.Authority, t.Secret))
}

// ParseToken reads what String wrote, with any white space around it.
func ParseToken(text string) (Token, error) {
	if fields := strings.Split(strings.Trim(text, " \t\r\n\uFEFF"), ","); len(fields) == 3 && fields[0] == tokenPrefix {
		if raw, err := base64.RawURLEncoding.DecodeString(fields[2]); err == nil && len(raw) == sha256.Size+SecretSize {
			return Token{fields[1], raw[:sha256.Size], raw[sha256.Size:]}, nil
		}
	}
	return Token{}, errors.New("that is not a whole join token; `gridiron token` on the head prints one")
}
