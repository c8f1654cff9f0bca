package config

import (
	"fmt"
	"strconv"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/policy/resource"
)

// LoadTerm is one of the terms that load_formula adds up.
type LoadTerm struct {
	Resource *resource.Definition
	Weight   float64
}

const defaultFormula = "np_load_avg"

var loadTerm = pattern.LazyRegexp(`^([+-]?)(?:([\d.]+)\*)?\$?([A-Za-z_][\w.]*|[\d.]+)(?:\*([\d.]+))?`)

// loadFormula leaves the formula alone at the default, since two attributes set it. One that it cannot read draws only a warning,
// as it may name a resource that the site has since removed.
func (s *Scheduler) loadFormula(attribute string) Syntax {
	return Syntax{set: func(c *compiler, text string) error {
		if text == defaultFormula || IsNone(text) {
			return nil
		}
		terms, err := c.parseFormula(strings.ReplaceAll(text, " ", ""))
		if err == nil {
			s.LoadFormula = terms
		}
		return err
	}}.orWarning(attribute)
}

// parseFormula drops the constant terms, which change no order.
func (c *compiler) parseFormula(text string) ([]LoadTerm, error) {
	terms := []LoadTerm{}
	for rest := text; rest != ""; {
		parts := loadTerm().FindStringSubmatch(rest)
		if parts == nil || parts[1] == "" && rest != text {
			return nil, fmt.Errorf("%q is not a sum of terms such as NAME*WEIGHT", text)
		}
		rest = rest[len(parts[0]):]
		if _, err := strconv.ParseFloat(parts[3], 64); err == nil {
			continue
		}
		term := LoadTerm{c.cluster.Resources[parts[3]], 1}
		if term.Resource == nil || !term.Resource.Type.Numeric() {
			return nil, fmt.Errorf("%q is not a numeric resource", parts[3])
		}
		for _, factor := range []string{parts[1] + "1", parts[2], parts[4]} {
			weight, err := strconv.ParseFloat(factor, 64)
			if err != nil && factor != "" {
				return nil, fmt.Errorf("%q is not a weight", factor)
			} else if err == nil {
				term.Weight *= weight
			}
		}
		terms = append(terms, term)
	}
	return terms, nil
}
