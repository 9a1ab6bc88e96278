launch:
- arg: {name: out, description: "The file that a line of JSON is added to for each frame, answer and report."}
- arg: {name: health, default: "false", description: "Write health too, which tells which bundle was in use when."}
- arg: {name: namespace, default: /tandem, description: "The vehicle's namespace."}

- node:
    pkg: tandem_ros
    exec: recorder
    namespace: $(var namespace)
    output: screen
    param:
    - {name: out, value: $(var out), type: str}
    - {name: health, value: $(var health)}
