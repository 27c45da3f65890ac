"""Words that look like column names but are not."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NILADIC = words(
    "current_date current_time current_timestamp current_user current_role current_schema current_catalog"
    " session_user system_user localtime localtimestamp"
)

DATE_PARTS = words(
    "millennium millennia mil mils century centuries c cent cents decade decades dec decs"
    " year years y yy yyy yyyy yr yrs isoyear yearofweek yearofweekiso quarter quarters q qq qtr qtrs"
    " month months m mm mon mons week weeks w wk ww wy woy weekofyear isoweek iso_week isowk isoww"
    " weekiso week_iso weekofyeariso weekofyear_iso day days d dd dayofmonth dayofweek weekday dow dw"
    " dayofweekiso dayofweek_iso weekday_iso dow_iso dw_iso dayofyear yearday doy dy"
    " hour hours h hh hr hrs minute minutes mi min mins n second seconds s ss sec secs"
    " millisecond milliseconds ms msec msecs msecond mseconds millisec millisecs millisecon"
    " microsecond microseconds us usec usecs usecond useconds mcs microsec microsecs"
    " nanosecond nanoseconds ns nsec nsecs nanosec nanosecs nsecond nseconds"
    " epoch epoch_second epoch_seconds epoch_millisecond epoch_milliseconds epoch_microsecond"
    " epoch_microseconds epoch_nanosecond epoch_nanoseconds timezone timezone_hour timezone_minute"
    " tz tzh tzm tzoffset date time datetime timestamp sql_tsi_year sql_tsi_quarter sql_tsi_month"
    " sql_tsi_week sql_tsi_day sql_tsi_hour sql_tsi_minute sql_tsi_second"
)

PLAIN_METADATA = words("snapshots history properties refs metadata_log_entries transactions")
"""Iceberg's and Delta's metadata tables that hold no values from their table."""

VALUE_METADATA = words(
    "files data_files delete_files all_files all_data_files all_delete_files partitions manifests"
    " all_manifests entries all_entries position_deletes changes"
)
"""Their metadata tables that show partition values, or each column's minimum and maximum."""

METADATA_COUNTS = words(
    "content file_format spec_id record_count file_count total_size file_size_in_bytes column_sizes"
    " value_counts null_value_counts nan_value_counts total_data_file_size_in_bytes last_updated_at"
    " last_updated_snapshot_id length added_snapshot_id added_data_files_count added_rows_count snapshot_id"
)
"""The columns of those tables that only count or describe."""
