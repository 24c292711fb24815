package check

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/cli/objects"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
)

// An account is a Kubernetes ServiceAccount.
type account struct{ namespace, name string }

func (w *workload) account() account {
	return account{w.Namespace, cmp.Or(w.Pod.Spec.ServiceAccountName, "default")}
}

func readAccounts(all []*objects.Object, namespace string) (map[account]*corev1.ServiceAccount, error) {
	accounts := map[account]*corev1.ServiceAccount{}
	return accounts, objects.Each(all, "ServiceAccount", func(o *objects.Object, sa *corev1.ServiceAccount) {
		accounts[account{cmp.Or(o.Namespace, namespace), o.Name}] = sa
	})
}

// serviceAccount returns an empty one if the manifests lack it.
func (c *checker) serviceAccount(a account) *corev1.ServiceAccount {
	return cmp.Or(c.accounts[a], c.accounts[account{name: a.name}], new(corev1.ServiceAccount))
}

// An identity is who reads a container's secrets.
type identity struct {
	account
	credentialsOf string // the container whose key file it is, in place of the account's name
}

func (w *workload) identity(c *container) identity {
	if c.HasKeyFile {
		return identity{account{namespace: w.Namespace}, w.Object.String() + ", container " + c.Name}
	}
	return identity{account: w.account()}
}

func (c *checker) member(id identity) string {
	if id.credentialsOf != "" {
		return diag.GoogleAccount("KEY_FILE_ACCOUNT")
	}
	if email := c.serviceAccount(id.account).Annotations[diag.LinkAnnotation]; email != "" {
		return diag.GoogleAccount(email)
	}
	return diag.KubernetesAccount(c.Project, c.ProjectNumber, id.namespace, id.name)
}

// needs returns the secrets that each identity reads, and whether every use of one is optional.
func (c *checker) needs() map[identity]map[reference.Secret]bool {
	needs := map[identity]map[reference.Secret]bool{}
	for _, w := range c.workloads {
		for _, container := range w.containers {
			id := w.identity(container)
			for _, u := range container.Uses {
				if u.Secret == (reference.Secret{}) || isSpring(u.Reference) {
					continue
				}
				if needs[id] == nil {
					needs[id] = map[reference.Secret]bool{}
				}
				optional, seen := needs[id][u.Secret]
				needs[id][u.Secret] = u.Optional && (optional || !seen)
			}
		}
	}
	return needs
}

func (c *checker) grant(id identity, secrets []reference.Secret) Grant {
	g := Grant{Namespace: id.namespace, ServiceAccount: id.name, CredentialsOf: id.credentialsOf}
	member, byCommand := c.member(id), map[string]diag.Grant{}
	isBerglas := func(s reference.Secret) bool { return s.Scheme() == reference.Berglas }
	if diag.IsKubernetesAccount(member) && slices.ContainsFunc(secrets, isBerglas) {
		link := diag.LinkGrant(c.Project, id.namespace, id.name)
		byCommand[link.Command()] = link
		member = diag.GoogleAccount(diag.LinkedAccount)
		g.Note = "A berglas bucket cannot name a Kubernetes ServiceAccount. Annotate it with " +
			diag.LinkAnnotation + ": " + diag.LinkedAccount + ", a Google service account of your choice."
	}
	for _, secret := range secrets {
		for _, binding := range diag.Grants(secret, member) {
			byCommand[binding.Command()] = binding
		}
	}
	g.Commands = slices.Sorted(maps.Keys(byCommand))
	for _, command := range g.Commands {
		g.Bindings = append(g.Bindings, byCommand[command])
	}
	return g
}

func (c *checker) grants() []Grant {
	grants := []Grant{}
	for id, secrets := range c.needs() {
		grants = append(grants, c.grant(id, slices.Collect(maps.Keys(secrets))))
	}
	slices.SortFunc(grants, func(a, b Grant) int {
		return cmp.Or(
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.CredentialsOf, b.CredentialsOf),
			cmp.Compare(a.ServiceAccount, b.ServiceAccount),
		)
	})
	return grants
}
