"""The layouts of the field's toolkits."""
