# Prints the values at the path `wanted`, such as .doubts.kind, so that the demo needs no jq.
# It reads JSON as `workbuddy-mcp call` prints it: a value to a line, and two spaces to a level.
# Strings lose their quotes and keep their escapes, so they are safe to print and to send back.
{
    match($0, /^ */)
    depth = RLENGTH / 2
    value = substr($0, RLENGTH + 1)
    sub(/,$/, "", value)

    path[depth] = path[depth - 1]
    if (match(value, /^"[A-Za-z_]+": /)) {
        path[depth] = path[depth] "." substr(value, 2, RLENGTH - 4)
        value = substr(value, RLENGTH + 1)
    }
    is_bracket = index("[]{}", substr(value, 1, 1)) > 0
    if (path[depth] == wanted && !is_bracket) {
        sub(/^"/, "", value)
        sub(/"$/, "", value)
        print value
    }
}
