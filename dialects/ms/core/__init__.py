"""What every op rests on: types, attributes, syntax, and building graphs."""
