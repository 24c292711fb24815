package resolve

import (
	"fmt"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/syntax"
)

// withVariables moves a script's secrets to [Output.ScriptEnv] where their places allow it, since anyone on the node can read arguments:
//
//	sh -c 'app "$(sm://shop/db)"'
//	sh -c '{ KEYFERRY_EXPAND_0=$KEYFERRY_EXPAND_SH_0; unset KEYFERRY_EXPAND_SH_0; } 2>&-; app "${KEYFERRY_EXPAND_0}"'
//
// Any other argument comes back as it is.
func (r *rendering) withVariables(argument value) value {
	var out value
	var exported, private []string
	for _, p := range argument {
		out = append(out, p)
		if p.site == nil {
			continue
		}
		n := len(r.out.ScriptEnv)
		from, to := fmt.Sprint(contract.HelperPrefix, "SH_", n), fmt.Sprint(contract.HelperPrefix, n)
		expansion, found := p.site.Place.Expansion(to)
		o := r.outcome(p.site)
		if !found || !o.present && o.text == "" {
			continue
		}
		entry := from + "=" + o.text
		if err := checkFits(entry); err != nil {
			r.report(err, p.site.withSecret(), p.site)
		}
		r.out.ScriptEnv = append(r.out.ScriptEnv, entry)
		exported, private = append(exported, from), append(private, to)
		out[len(out)-1] = part{text: expansion}
	}
	if exported == nil {
		return argument
	}
	return append(plain(syntax.Import(exported, private)), out...)
}
