package report

import (
	"encoding/csv"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/policy/accounting"
	"gridiron/policy/pattern"
)

// writeCSV has the keys, and then the figures of the JSON under the same names. There is no total, so that a column can be summed.
func (s sheet) writeCSV(out io.Writer) error {
	figures := render.Filter(reflect.VisibleFields(reflect.TypeFor[jsonview.ReportRow]()), func(field reflect.StructField) bool {
		return field.Type != reflect.TypeFor[*string]()
	})
	lines := [][]string{slices.Concat(render.Map(s.keyHeadings(), strings.ToLower), render.Map(figures, func(field reflect.StructField) string {
		return strings.TrimSuffix(field.Tag.Get("json"), ",omitzero")
	}))}
	for i, row := range s.Rows {
		lines = append(lines, slices.Concat(render.Map(s.keys[i], asText), render.Map(figures, func(field reflect.StructField) string {
			return number(reflect.Indirect(reflect.ValueOf(row).FieldByIndex(field.Index)))
		})))
	}
	return csv.NewWriter(out).WriteAll(lines)
}

// number writes a count or an amount, without an exponent. It is empty for a ratio that there is none of.
func number(value reflect.Value) string {
	switch {
	case !value.IsValid():
		return ""
	case value.CanUint():
		return strconv.FormatUint(value.Uint(), 10)
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value.Float(), 'f', 6, 64), "0"), ".")
}

// notText matches what a spreadsheet may take for a formula, a number, a truth value or a date.
var notText = pattern.LazyRegexp(`(?i)^(\PL|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*[ ./-]*\d+$)`)

// asText keeps a name text in a spreadsheet. Some of those end a cell at a semicolon or a tab, whatever the quotes.
func asText(name string) string {
	escaped := string(accounting.AppendEscaped(nil, name, ";"))
	return render.If(notText().MatchString(escaped), "'") + escaped
}
