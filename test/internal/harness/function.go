package harness

import (
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
)

// functionMain does what the main that the Cloud Functions builder generates does, but on loopback.
const functionMain = `package main

import (
	"log"
	"os"

	"github.com/GoogleCloudPlatform/functions-framework-go/funcframework"

	_ "github.com/keyferry/keyferry"
)

func main() { log.Fatal(funcframework.StartHostPort("127.0.0.1", os.Getenv("PORT"))) }
`

// CompileFunction does to uploaded source what the Cloud Functions builder does: it
// checks the root package, adds a main, tidies and compiles. It returns the binary's path.
func CompileFunction(source string, env ...string) (string, error) {
	if err := checkRootPackage(source); err != nil {
		return "", err
	}
	const pkg = "./functions.local/app"
	if err := os.MkdirAll(filepath.Join(source, pkg), 0o700); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(source, pkg, "main.go"), []byte(functionMain), 0o600); err != nil {
		return "", err
	}
	if err := Go(source, env, "mod", "tidy"); err != nil {
		return "", err
	}
	binary := filepath.Join(source, "function")
	// -trimpath is ours: it lets the build cache serve every copy of the source.
	return binary, Go(source, env, "build", "-trimpath", "-o", binary, pkg)
}

// BuildFunction builds the function from a copy of the module made in dir.
func BuildFunction(dir string) (string, error) {
	source := filepath.Join(dir, "function-source")
	err := os.CopyFS(filepath.Join(source, "internal"), os.DirFS(filepath.Join(Root(), "internal")))
	err = errors.Join(err, os.CopyFS(filepath.Join(source, "cmd"), os.DirFS(filepath.Join(Root(), "cmd"))))
	names, _ := fs.Glob(os.DirFS(Root()), "*.go")
	for _, name := range append(names, "go.mod", "go.sum") {
		data, readErr := os.ReadFile(filepath.Join(Root(), name))
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(source, name), data, 0o600))
	}
	if err != nil {
		return "", err
	}
	return CompileFunction(source)
}

// checkRootPackage wants one package name in the root, tests included, and an import of the framework.
func checkRootPackage(source string) error {
	paths, _ := filepath.Glob(filepath.Join(source, "*.go"))
	names, registers := map[string]bool{}, false
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		names[file.Name.Name] = true
		for _, spec := range file.Imports {
			registers = registers || spec.Path.Value == `"github.com/GoogleCloudPlatform/functions-framework-go/functions"`
		}
	}
	if len(names) != 1 || names["main"] || !registers {
		return fmt.Errorf("the builder would refuse the root: it has packages %v, and imports the framework: %t", names, registers)
	}
	return nil
}
