launch:
- arg: {name: out, description: "The file that a line of JSON is added to for each frame, answer and report."}
- arg: {name: namespace, default: /tandem, description: "The vehicle's namespace."}

- node:
    pkg: tandem_ros
    exec: recorder
    namespace: $(var namespace)
    output: screen
    param:
    - {name: out, value: $(var out), type: str}
