"""Results for people and their programs: tables, the report and inspection."""
