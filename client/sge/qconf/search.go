package qconf

import (
	"fmt"
	"slices"

	"gridiron/client/sge/qconf/conffile"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// showDetached lists the overrides that apply to none of their queue's hosts. If there is any, qconf fails.
func showDetached(s *session, d *draft, _ []string) error {
	for _, queue := range d.All(queues.Kind) {
		spanned := map[string]bool{}
		for _, host := range d.Expand(config.Members(queue)...) {
			spanned[host] = true
		}
		for _, setting := range queue.Settings {
			for _, override := range setting.Overrides {
				if !slices.ContainsFunc(d.Expand(override.Target), func(host string) bool { return spanned[host] }) {
					fmt.Printf("unused setting for attribute %q and host %q in queue %q.\n", setting.Name, override.Target, queue.Name)
					s.failed = true
				}
			}
		}
	}
	return nil
}

// showMatching lists the objects with a value that matches. The attribute is a pattern too.
func showMatching(s *session, args []string) error {
	word, attribute, wanted := args[0], args[1], args[2]
	k, err := kindNamed(word)
	if word == "queue_instance" {
		k, err = queues, nil
	}
	if err != nil {
		return err
	}
	d, err := s.read(k.Kind, hostGroups.Kind)
	if err != nil {
		return err
	}
	matches := func(setting *pb.Setting) bool {
		return pattern.Glob(attribute, setting.Name) && pattern.Glob(wanted, conffile.FormatValue(setting))
	}
	for _, object := range d.All(k.Kind) {
		if word != "queue_instance" {
			if slices.ContainsFunc(object.Settings, matches) {
				fmt.Println(object.Name)
			}
			continue
		}
		hosts := d.Expand(config.Members(object)...)
		for i, instance := range instances(d.Objects, object, hosts) {
			if slices.ContainsFunc(instance.Settings, matches) {
				fmt.Println(config.InstanceName{Queue: object.Name, Host: hosts[i]})
			}
		}
	}
	return nil
}
