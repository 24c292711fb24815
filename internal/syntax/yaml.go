package syntax

// YAML is for a file that package document cannot parse.
var YAML = &Format{Files: []string{"*.yaml", "*.yml"}, Fields: func(string) []Field { return nil }, Elsewhere: unparsed}
