ADD JAR udfs.jar;
