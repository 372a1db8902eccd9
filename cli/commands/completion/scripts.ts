// The completion scripts. They know no flag: each asks `inlinetrace __complete`, so none can fall out of date.
// The answer's first line is `words`, `files` or `commands`. After `words` come lines of WORD, a tab and a description.

export const SHELLS = ['bash', 'zsh', 'fish'] as const;
export type Shell = (typeof SHELLS)[number];

const BASH = `_inlinetrace() {
  local line=\${COMP_LINE:0:COMP_POINT} words answer word
  # bash's own words are cut at every : and =, which patterns and flags hold.
  read -ra words <<< "$line"
  [[ $line == *[[:space:]] ]] && words+=('')
  mapfile -t answer < <(inlinetrace __complete -- "\${words[@]}" 2>/dev/null)
  local kept=\${words[-1]%"$2"}
  COMPREPLY=()
  case \${answer[0]-} in
    files) compopt -o default ;;
    commands) mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
    words)
      for word in "\${answer[@]:1}"; do
        word=\${word%%$'\\t'*}
        COMPREPLY+=("\${word#"$kept"}")
      done ;;
  esac
}
complete -F _inlinetrace inlinetrace btfgen
`;

const ZSH = `#compdef inlinetrace btfgen
_inlinetrace() {
  local -a answer
  answer=("\${(@f)$(inlinetrace __complete -- "\${(@Q)words[1,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  case $answer[1] in
    files) compset -P '--*='; _files ;;
    commands) _command_names -e ;;
    words)
      answer=("\${(@)\${(@)answer[2,-1]//:/\\\\:}/$'\\t'/:}")
      _describe word answer ;;
  esac
}
# From a file in $fpath this is the completion itself; sourced, it registers it.
if [[ $funcstack[1] == _inlinetrace ]]; then _inlinetrace "$@"; else compdef _inlinetrace inlinetrace btfgen; fi
`;

const FISH = `function __inlinetrace_complete
    set -l current (commandline -ct)
    set -l answer (inlinetrace __complete -- (commandline -opc) "$current" 2>/dev/null)
    switch "$answer[1]"
        case files
            set -l flag (string match -r -- '^--[^=]*=' "$current")
            for path in (__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$current"))
                echo "$flag$path"
            end
        case commands
            __fish_complete_command
        case words
            string join \\n -- $answer[2..]
    end
end
complete -c inlinetrace -f -a '(__inlinetrace_complete)'
complete -c btfgen -f -a '(__inlinetrace_complete)'
`;

export const SCRIPTS: Readonly<Record<Shell, string>> = { bash: BASH, zsh: ZSH, fish: FISH };
