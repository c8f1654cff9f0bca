<qrstat xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qrstat/qrstat.xsd">
   <ar_summary>
      <id>1</id>
      <name/>
      <owner>alice</owner>
      <state>W</state>
      <start_time>2030-01-02T12:00:00</start_time>
      <end_time>2030-01-02T13:00:00</end_time>
      <duration>01:00:00</duration>
      <message>reserved queue all.q@node2 is disabled</message>
      <message>reserved queue all.q@node2 is suspended</message>
      <submission_time>2027-01-02T19:07:53</submission_time>
      <group>sgeadmin</group>
      <account>sge</account>
      <granted_slots_list>
         <granted_slots  queue_instance="all.q@node2" slots="1"/>
      </granted_slots_list>
   </ar_summary>
   <ar_summary>
      <id>2</id>
      <name>res</name>
      <owner>root</owner>
      <state>W</state>
      <start_time>2030-01-01T12:00:00</start_time>
      <end_time>2030-01-01T13:00:00</end_time>
      <duration>01:00:00</duration>
      <message>reserved queue all.q@node1 is disabled</message>
      <message>reserved queue all.q@node2 is disabled</message>
      <submission_time>2027-01-02T19:08:24</submission_time>
      <group>sgeadmin</group>
      <account>sge</account>
      <resource_list>
         <resource name="h_vmem" type="1G"/>
      </resource_list>
      <granted_slots_list>
         <granted_slots  queue_instance="all.q@node1" slots="1"/>
         <granted_slots  queue_instance="all.q@node2" slots="1"/>
      </granted_slots_list>
      <granted_parallel_environment>
         <parallel_environment>mpi</parallel_environment>
         <slots>2</slots>
      </granted_parallel_environment>
      <master hard queue_list>all.q@node1</master hard queue_list>
      <mail_options>b</mail_options>
      <acl_list>
         <acl  user="bob"/>
         <acl  user="alice"/>
         <acl  user="@arusers"/>
      </acl_list>
      <xacl_list>
         <acl  user="root"/>
      </xacl_list>
   </ar_summary>
   <ar_summary>
      <id>3</id>
      <name/>
      <owner>root</owner>
      <state>W</state>
      <start_time>2031-01-01T12:00:00</start_time>
      <end_time>2031-01-01T13:00:00</end_time>
      <duration>01:00:00</duration>
      <message>reserved queue all.q@node1 is disabled</message>
      <submission_time>2027-01-02T19:08:57</submission_time>
      <group>sgeadmin</group>
      <account>sge</account>
      <granted_slots_list>
         <granted_slots  queue_instance="all.q@node1" slots="1"/>
      </granted_slots_list>
   </ar_summary>
</qrstat>
