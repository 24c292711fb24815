//go:build e2e

package e2e

import (
	"context"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/test/internal/harness"
)

// mirror makes the twin what the namespace would be, had the secrets been written in place of the references.
// So every write reaches both, also one that advice asked for, and one that is denied reaches neither.
func (w *walk) mirror() {
	for _, a := range w.apps {
		w.mirrorObject(a)
		w.mirrorDeployment(a)
	}
}

// isHeldUp reports whether the twin's object is missing: ours is too, or has a reference while Google is down.
func (w *walk) isHeldUp(a *app) bool { return a.stored == "" || a.hasReference() && w.googleDown }

var passwordOrReference = regexp.MustCompile(`\bpassword(\d+)|(\$\()?sm://[\w/-]+\)?`)

// read notes what the app's object holds, and returns the twin's text for it.
func (w *walk) read(a *app, text string) string {
	match := passwordOrReference.FindStringSubmatch(text)
	a.stored = match[0]
	if versions, isReference := w.secrets[a.stored]; isReference {
		a.newest = versions[len(versions)-1]
	} else {
		a.newest, _ = strconv.Atoi(match[1])
	}
	a.given = slices.Compact(append(a.given, a.newest))
	return strings.Replace(text, a.stored, numberedPassword(a.newest), 1)
}

func (w *walk) mirrorObject(a *app) {
	core, meta := kube.Client.CoreV1(), metav1.ObjectMeta{Name: a.name}
	a.stored = ""
	if a.kind == "Secret" {
		twin := &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{}}
		if ours, exists := lookUp(w, core.Secrets(w.ours.name), a.name); exists {
			for key, text := range ours.Data {
				twin.Data[key] = []byte(w.read(a, string(text)))
			}
		}
		store(w, core.Secrets(w.twin.name), twin, !w.isHeldUp(a))
		return
	}
	twin := &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{}}
	if ours, exists := lookUp(w, core.ConfigMaps(w.ours.name), a.name); exists {
		for key, text := range ours.Data {
			twin.Data[key] = w.read(a, text)
		}
	}
	store(w, core.ConfigMaps(w.twin.name), twin, !w.isHeldUp(a))
}

func (w *walk) mirrorDeployment(a *app) {
	deployments := kube.Client.AppsV1().Deployments
	ours, exists := lookUp(w, deployments(w.ours.name), a.name)
	before, existed := lookUp(w, deployments(w.twin.name), a.name)
	if exists == existed && reflect.DeepEqual(ours.Spec, before.Spec) {
		return
	}
	a.deployed, a.started = exists, a.newest
	if !exists {
		a.floor = 0
	}
	store(w, deployments(w.twin.name), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: a.name}, Spec: ours.Spec}, exists)
}

// A resourceClient is client-go's client for one kind in one namespace.
type resourceClient[T metav1.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// lookUp returns an empty object if there is none.
func lookUp[T metav1.Object](w *walk, client resourceClient[T], name string) (object T, exists bool) {
	object, err := client.Get(w.Context(), name, metav1.GetOptions{})
	if !errors.IsNotFound(err) {
		harness.Check(w, err)
	}
	return object, err == nil
}

// store creates, updates or deletes the object.
func store[T metav1.Object](w *walk, client resourceClient[T], object T, wanted bool) {
	var err error
	switch _, exists := lookUp(w, client, object.GetName()); {
	case wanted && exists:
		_, err = client.Update(w.Context(), object, metav1.UpdateOptions{})
	case wanted:
		_, err = client.Create(w.Context(), object, metav1.CreateOptions{})
	case exists:
		err = client.Delete(w.Context(), object.GetName(), metav1.DeleteOptions{})
	}
	harness.Check(w, err)
}
