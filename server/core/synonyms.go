package core

import (
	"fmt"
	"slices"

	"gridiron/proto/pb"
)

// synonyms are resources that tools' stock templates expect a site to have defined. Where it has
// not, each stands for a built-in one or, lacking that, is dropped with a warning.
var synonyms = map[string]string{"ram_free": "mem_free", "tmem": "mem_free", "tscratch": ""}

// replaceSynonyms keeps the larger amount where a resource is asked for under both names.
func (c *Core) replaceSynonyms(wish *pb.ResourceRequest) (warnings []string) {
	defined := c.Site().Resources
	for _, asked := range slices.Clone(wish.GetResources()) {
		meaning, known := synonyms[asked.Name]
		if !known || defined[asked.Name] != nil {
			continue
		}
		wish.Resources = slices.DeleteFunc(wish.Resources, func(r *pb.Resource) bool { return r == asked })
		if meaning == "" {
			warnings = append(warnings, fmt.Sprintf("the resource %s has no effect until the cluster defines it", asked.Name))
			continue
		}
		definition := defined[meaning]
		amount, malformed := definition.Type.Parse(asked.Value)
		covered := slices.ContainsFunc(wish.Resources, func(r *pb.Resource) bool {
			other, _ := definition.Type.Parse(r.Value)
			return defined[r.Name] == definition && other.Number >= amount.Number
		})
		if !covered || malformed != nil {
			wish.Resources = append(wish.Resources, &pb.Resource{Name: meaning, Value: asked.Value})
		}
	}
	return warnings
}
