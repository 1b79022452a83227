"""What declarations are made of: operations, rules, divergences, benches and profiles."""
